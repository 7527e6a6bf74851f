# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
#
# Running a command in several ways, and comparing what can be seen of it. Sourced
# after tap.sh.

# How far xrcinline's peak memory may be above its controls', in KiB and in percent
margin_kib=16384
margin_percent=10

# observe WAY COMMAND...: WAY.seen has its status and its sorted standard output, and
# WAY.peak the KiB of its largest process. $output gains its standard error.
observe() {
    local status=0
    XI_TIMEOUT=${XI_PATIENCE:-60} bounded time -f %M -o "$1.time" "${@:2}" >"$1.out" 2>"$1.err" || status=$?
    sed "s/^/$1: /" "$1.err" >>"${output:?}"
    ((status != 124 && status != 137)) || fail "it hangs, as '$1'"

    { echo "status $status" && sort "$1.out"; } >"$1.seen"
    tail -n 1 "$1.time" >"$1.peak"
}

# matches WAY CONTROL...: the controls have run as meant, and it differs from none.
# Its peak is compared with the highest of theirs.
matches() {
    local control most=0
    for control in "${@:2}"; do
        [[ $(head -n 1 "$control.seen") == "status ${XI_STATUS:-0}" && -s $control.out ]] ||
            fail "'$control' has not run as meant: $(<"$control.seen")"
        diff --label "$control" --label "$1" -u "$control.seen" "$1.seen"
        most=$(($(<"$control.peak") > most ? $(<"$control.peak") : most))
    done
    (($(<"$1.peak") <= most + margin_kib + most * margin_percent / 100)) ||
        fail "'$1' takes $(<"$1.peak") KiB, and its controls at most $most"
}

# as_controls COMMAND...: the launcher, with $XI_OPTION, against no launcher and --off
as_controls() {
    observe plain "$@"
    observe off xrcinline-run --off "$@"
    observe on xrcinline-run ${XI_OPTION:+"$XI_OPTION"} "$@"
    matches on plain off
}

# as_off COMMAND...: for where UCX itself differs from Open MPI's own transport
as_off() {
    observe off xrcinline-run --off "$@"
    observe on xrcinline-run "$@"
    observe heap xrcinline-run --shared-heap "$@"
    matches on off
    matches heap off
}

# carried WAY: xrcinline has sent that run's messages
carried() {
    grep -Eq '^xrcinline: device=.* (inline|bounce)=[1-9]' "$1.err" || fail "xrcinline has not carried '$1'"
}
