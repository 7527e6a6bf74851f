# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
#
# For scripts that run only Open MPI jobs. Sourced after tap.sh.

programs=$XI_BUILDDIR/test/mpi
# shellcheck disable=SC2034 # for those scripts
mpirun=(mpirun --oversubscribe)
export UCX_XRCINLINE_REPORT=y

if [[ ! -x $programs/p2p ]] || ! command -v mpirun >/dev/null; then
    skip 'MPI jobs' 'Open MPI is not installed'
    exit 0
fi

# on_memory RANKS: so many have sent messages over the memory device
on_memory() {
    reports "$1" '^xrcinline: device=memory .* inline=[1-9]'
}

# with_library SOURCE COMMAND...: that is preloaded
with_library() {
    echo "$1" >library.c
    # shellcheck disable=SC2086 # a list of options
    "${CC:-cc}" -D_GNU_SOURCE $XI_UCX_CPPFLAGS -shared -fPIC -o library.so library.c
    LD_PRELOAD=$PWD/library.so run "${@:2}"
}
