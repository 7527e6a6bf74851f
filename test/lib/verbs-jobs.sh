# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
#
# MPI jobs and ucx_perftest over a verbs device. Sourced after tap.sh, by a
# script that sets these:
#   device        its name in UCX
#   on_node K     a function that sets the array "node" to the command that
#                 starts a program on node K

programs=$XI_BUILDDIR/test/mpi
export UCX_XRCINLINE_REPORT=y

# The shell that starts a job may itself be a rank, or in a batch job.
unset PMIX_NAMESPACE SLURM_JOB_ID

has_mpi() {
    [[ -x $programs/p2p ]] && command -v mpirun >/dev/null
}

# job NODES RANKS_ON_EACH PROGRAM [LARGEST_SIZE]
job() {
    local parts=() node k

    for ((k = 0; k < $1; ++k)); do
        on_node $k
        parts+=(: -n "$2" "${node[@]}" "$programs/$3" "${@:4}")
    done
    run mpirun --oversubscribe "${parts[@]:1}"
    prints "^$3: ok"
    never_prints 'UCX +(ERROR|WARN)|leaked|has refused'
}

# perftest COUNTER OPTION...: the report of a port shows that its messages went that way
perftest() {
    local port node server client
    port=$(free_port)
    local command=(ucx_perftest -f -n 200 -w 5 -p "$port" "${@:2}")

    on_node 0
    server=("${node[@]}" "${command[@]}")
    on_node 1
    client=("${node[@]}" "${command[@]}" 127.0.0.1)

    UCX_TLS=xrcinline pair "$port" "${server[@]}" -- "${client[@]}"
    never_prints 'UCX +(ERROR|WARN)|leaked'
    : "${device:?}"
    prints "^xrcinline: device=${device%:*}:[0-9] .*\\b$1=[0-9]{3}"
}

# uct_perftest COUNTER OPTION...
uct_perftest() {
    perftest "$@" -x xrcinline -d "$device"
}

# uct_tests SHORT: the counter of a short put, which is "bounce" with no inline
uct_tests() {
    local test

    for test in am_lat am_bw; do
        [[ $1 == bounce ]] || uct_perftest inline -t $test
        uct_perftest bounce -t $test -D bcopy -s 8256
    done
    [[ $1 == bounce ]] || uct_perftest inline -t am_bw -D shortiov -s 8,20
    uct_perftest zcopy -t am_bw -D zcopy -s 100,4000
    uct_perftest "$1" -t put_lat
    uct_perftest bounce -t put_bw -D bcopy -s 8256
    uct_perftest zcopy -t put_bw -D zcopy -s 20000
    uct_perftest bounce -t get -D bcopy -s 100
    uct_perftest zcopy -t get -D zcopy -s 20000
    [[ $1 == inline ]] || reports 2 ' inline=0 '
}

# ucp_tests SHORT
ucp_tests() {
    local test

    for test in tag_lat tag_sync_lat ucp_am_lat ucp_put_lat; do
        perftest "$1" -t $test
        [[ $1 == inline ]] || reports 2 ' inline=0 '
    done
    
    # From 1.16, UCP has no short protocol for a stream.
    perftest "($1|bounce)" -t stream_bw
    [[ $1 == inline ]] || reports 2 ' inline=0 '
    perftest "$1" -t tag_lat -I -E sleep
    UCX_RNDV_THRESH=inf UCX_ZCOPY_THRESH=inf perftest bounce -t tag_bw -s 4096 -U
    UCX_RNDV_THRESH=16k perftest zcopy -t tag_bw -s 20000
    UCX_ZCOPY_THRESH=1k perftest zcopy -t ucp_am_bw -s 4000
    UCX_ZCOPY_THRESH=1k perftest zcopy -t ucp_put_bw -s 20000
    UCX_ZCOPY_THRESH=1k perftest zcopy -t ucp_get -s 20000
    perftest bounce -t ucp_fadd
}

atomic_tests() {
    local test
    export UCX_XRCINLINE_ATOMICS=y

    for test in add_lat add_mr fadd cswap; do
        uct_perftest bounce -t $test
    done
}
