# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
#
# Debian's aarch64 libraries, unpacked for test/aarch64.test. Sourced after setup.sh.

: "${build:?}"

# unpack_aarch64 DIR: this needs no privileges, and adds no architecture to the system
unpack_aarch64() (
    local package

    enter_private_apt deb "$1" -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
        -o Dir::State::status=/dev/null &&
        apt-get "${apt_options[@]:?}" download libucx0 libucx-dev ucx-utils libnuma1 zlib1g libibverbs1 \
            libibverbs-dev librdmacm1 librdmacm-dev libnl-3-200 libnl-route-3-200 libgtest-dev || return

    for package in *.deb; do
        dpkg-deb -x "$package" root || return
    done
)

# Sets XI_AARCH64_ROOT.
prepare_aarch64() {
    local scratch

    find_cache
    export XI_AARCH64_ROOT
    XI_AARCH64_ROOT=${cache:?}/aarch64-$(dpkg-query -W -f '${source:Version}' libucx-dev)
    [[ ! -d $XI_AARCH64_ROOT ]] || return 0

    say "Fetching UCX and rdma-core for aarch64"
    scratch=$(mktemp -d "$cache/download.XXXXXX")
    logged aarch64 unpack_aarch64 "$scratch"
    mv -T "$scratch/root" "$XI_AARCH64_ROOT"
    rm -rf "$scratch"
}
