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
