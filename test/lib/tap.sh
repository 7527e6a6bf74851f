# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
#
# What the test scripts share. They print TAP, and run under 'make check', which
# gives them the XI_* variables.

set -u
: "${XI_SRCDIR:?run this through make check}" "${XI_BUILDDIR:?}" "${XI_PATH:?}"

# The caller's settings must not change what is tested.
unset "${!UCX_@}" "${!OMPI_MCA_@}"
export PATH=$XI_PATH:$PATH

# Open MPI has to load the UCX that is being tested.
if [[ ${XI_UCX_PREFIX:-/usr} != /usr ]]; then
    export LD_LIBRARY_PATH=$XI_UCX_PREFIX/lib:$XI_UCX_PREFIX/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# No traffic leaves this machine.
export UCX_NET_DEVICES=lo OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo

# Loading Open MPI's components for Omni-Path makes each job sleep for 0.2 s, and they
# then decline. The tests of its choices and of the packages have them as installed.
export OMPI_MCA_mtl=^ofi,psm,psm2

scratch=$(mktemp -d)
output=$scratch/output
num_tests=0
results=()
export HOME=$scratch
trap 'rm -rf "$scratch"; echo "1..$num_tests"' EXIT

# check NAME COMMAND...: one test, in a new folder; it ends at its first failure
check() {
    local name=$1 status
    shift
    ((++num_tests))
    mkdir "$scratch/$num_tests"
    : >"$output"

    # Not inside a condition, where 'set -e' would do nothing
    (
        set -e
        cd "$scratch/$num_tests"
        "$@"
    ) >"$output.log" 2>&1 </dev/null
    status=$?

    if ((status == 0)); then
        echo "ok $num_tests - $name"
    else
        echo "not ok $num_tests - $name"
        cat "$output.log" "$output" | tail -n 60 | sed 's/^/# /'
    fi
}

# check_beside NAME COMMAND...: the same in the background, two at a time, for tests
# that leave a CPU idle. Call finish_checks before any other check or skip.
check_beside() {
    (($(jobs -pr | wc -l) < 2)) || wait -n
    results+=("$scratch/result.$num_tests")
    output=$output.$num_tests check "$@" >"${results[-1]}" &
    ((++num_tests))
}

finish_checks() {
    wait
    cat /dev/null "${results[@]}"
    results=()
}

# check_build FOLDER COMMAND...: a test that builds in FOLDER what the others need.
# 'make check-beside' runs only this one, and may still be at it.
check_build() {
    mkdir -p "$1"
    check 'it builds' build_in "$@"
    [[ -z ${XI_ONLY_BUILD:-} ]] || exit 0
}

build_in() {
    cd "$1" || return
    exec 9>lock
    flock 9
    "${@:2}"
}

# check_if REASON CONDITION... -- NAME COMMAND...: skip it for that reason, if the
# condition fails
check_if() {
    local reason=$1 condition=()
    while shift && [[ $1 != -- ]]; do
        condition+=("$1")
    done

    if "${condition[@]}" >/dev/null 2>&1; then
        check "${@:2}"
    else
        skip "$2" "$reason"
    fi
}

# skip NAME REASON
skip() {
    echo "ok $((++num_tests)) - $1 # SKIP $2"
}

# Skip the whole script if the verbs back end is not built.
needs_verbs() {
    if [[ ${XI_HAS_VERBS:-} != y ]]; then
        skip "${0##*/}" 'the verbs devices are not built'
        exit 0
    fi
}

fail() {
    echo "$*" >&2
    return 1
}

# bounded COMMAND...
bounded() {
    timeout --kill-after=10 "${XI_TIMEOUT:-300}" "$@"
}

# start FILE COMMAND...: in the background, with its output in FILE; sets $!
start() {
    timeout --kill-after=10 "${XI_TIMEOUT:-300}" "${@:2}" >"$1" 2>&1 &
}

# exits STATUS COMMAND...: keeps all that it prints in $output
exits() {
    local expected=$1 status=0
    shift
    bounded "$@" >"$output" 2>&1 || status=$?
    ((status == expected)) ||
        fail "'$*' exited with $status, not $expected"
}

run() {
    exits 0 "$@"
}

# prints REGEX: some line of $output matches
prints() {
    grep -Eq -- "$1" "$output" || fail "no line matches '$1'"
}

never_prints() {
    ! grep -Eq -- "$1" "$output" || fail "a line matches '$1'"
}

# reports COUNT REGEX: this many report lines match, and UCX did not complain
reports() {
    local count
    count=$(grep '^xrcinline: device=' "$output" | grep -Ec -- "$2") || true
    ((count == $1)) || fail "$count report lines match '$2', not $1"
    never_prints 'UCX +(ERROR|WARN)'
}

# check_in_namespaces NAME COMMAND...: a test that needs user namespaces. In one,
# even root cannot enter another user's private folder.
check_in_namespaces() {
    if unshare --user --map-root-user --mount --pid --fork xrcinline-run --version >/dev/null 2>&1; then
        check "$@"
    else
        skip "$1" 'user namespaces are not allowed, or cannot reach the build folder'
    fi
}

# The folder of the UCX libraries that the plugin is linked with
ucx_libdir() {
    local plugin
    plugin=$(find "$XI_BUILDDIR/stage" -name libxrcinline.so)
    dirname "$(realpath "$(ldd "$plugin" | awk '/libuct/ { print $3 }')")"
}

tcp_reaches_loopback() {
    ! UCX_TLS=tcp ucx_info -e -u t -P intra 2>&1 | grep -q 'no route to'
}

# A port that nothing is using, and that no other check of this script has drawn
free_port() {
    local port
    while port=$((20000 + RANDOM % 10000)) &&
        { grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp{,6} ||
            [[ $(LC_ALL=C mkdir "$scratch/port-$port" 2>&1) == *exists* ]]; }; do
        :
    done
    echo "$port"
}

# wait_for_port PORT: until a server listens there, without connecting to it
wait_for_port() {
    local tries
    for ((tries = 0; tries < 1000; ++tries)); do
        if grep -Eqs "$(printf ':%04X 0+:0000 0A' "$1")" /proc/net/tcp{,6}; then
            return 0
        fi
        sleep 0.02
    done
    fail "nothing listens on port $1"
}

# pair PORT SERVER... -- CLIENT...: both succeed; $output has both outputs
pair() {
    local port=$1 server=() pid status=0
    shift
    while [[ $1 != -- ]]; do
        server+=("$1")
        shift
    done
    shift

    start server.out "${server[@]}"
    pid=$!
    if ! wait_for_port "$port" || ! run "$@"; then
        kill "$pid" 2>/dev/null || true
        status=1
    fi
    wait "$pid" || status=1
    cat server.out >>"$output"
    return "$status"
}

# record NAME COMMAND...: run a program that prints TAP, and keep its results.
# Several may run at once.
record() {
    bounded "${@:2}" >"$scratch/$1.tap" 2>&1 </dev/null
    echo $? >"$scratch/$1.status"
}

# replay NAME...: take over those results
replay() {
    local name tap status line

    for name; do
        tap=$scratch/$name.tap
        status=$(<"$scratch/$name.status")
        while IFS= read -r line; do
            if [[ $line =~ ^((not )?ok)\ [0-9]+\ -\ (.*) ]]; then
                echo "${BASH_REMATCH[1]} $((++num_tests)) - $name: ${BASH_REMATCH[3]}"
            else
                echo "# ${line#\# }"
            fi
        done <"$tap"

        if ! grep -q '^1\.\.[1-9]' "$tap" || { ((status != 0)) && ! grep -q '^not ok' "$tap"; }; then
            echo "not ok $((++num_tests)) - $name: ended early, with status $status"
        fi
    done
}

# relay NAME COMMAND...
relay() {
    record "$@"
    replay "$1"
}
