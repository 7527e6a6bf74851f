# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
#
# For scripts that use the soft HCA. Sourced after tap.sh.

# A fabric of its own keeps a run apart from whatever else the user has open.
unset "${!XRCINLINE_SOFTHCA_@}"
export XRCINLINE_SOFTHCA_FABRIC=test-$$

# A user cannot raise the usual 'ulimit -l'. A test that lowers it is held to it.
export XRCINLINE_SOFTHCA_AMPLE_MEMLOCK=8192

# needs_softhca PROGRAM...: skip the whole script if any is missing
needs_softhca() {
    local program
    if [[ ! -x $XI_BUILDDIR/xrcinline-fabric ]]; then
        skip "${0##*/}" 'the soft HCA is not built'
        exit 0
    fi
    for program; do
        if ! command -v "$program" >/dev/null; then
            skip "${0##*/}" "$program is not installed"
            exit 0
        fi
    done
}

# with_device_file NAME COMMAND...: run it where /dev/infiniband/NAME exists
with_device_file() {
    # shellcheck disable=SC2016 # the inner shell expands it
    run unshare --user --map-root-user --mount sh -ec '
        mkdir dev dev/infiniband dev/shm
        for name in null full urandom; do
            touch dev/$name
            mount --bind /dev/$name dev/$name
        done
        touch "dev/infiniband/$0"
        mount --bind /dev/null "dev/infiniband/$0"
        mount --rbind dev /dev
        exec "$@"' "$@"
}
