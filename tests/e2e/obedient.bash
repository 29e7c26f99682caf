# shellcheck shell=bash
# Runs the workload `obedient` as a target, and aeprof beside it. Each target has a NAME.

# with_orders NAME COMMAND...
with_orders() {
    exec "${@:2}" <>"$1.orders" >"$1.output"
}

# has_done NAME COUNT
has_done() {
    (($(grep -c '^done' "$1.output") >= $2))
}

# start_target NAME [COMMAND...]: sets `target`.
start_target() {
    local command=("${@:2}")

    mkfifo "$1.orders"
    : >"$1.output"
    in_background with_orders "$1" "${command[@]:-$WORKLOADS/obedient}"
    # shellcheck disable=SC2034 # it is for the tests
    target=$!
    wait_until has_done "$1" 1
}

# order NAME ORDER...: returns once they have been carried out.
order() {
    local before

    before=$(grep -c '^done' "$1.output")
    printf '%s\n' "${@:2}" >"$1.orders"
    wait_until has_done "$1" $((before + $# - 1))
}

# start_profiler COMMAND...: an aeprof command line that attaches. Sets `profiler`.
start_profiler() {
    : >progress
    in_background "$@" --json profile.json --folded profile.folded >stdout 2>progress
    profiler=$!
    wait_until grep -q '^aeprof' progress
    grep -q attached progress || fail "$(<progress)"
}

# attach OPTION...
attach() {
    start_profiler "$AEPROF" --func obedient_call "$@"
}

detach() {
    kill -TERM "$profiler"
    wait "$profiler"
}

# assert_never_wrong OPERATION COUNT: the count is right, or says that it is not whole.
assert_never_wrong() {
    assert_json "operation(\"$1\").count" "meets(\"exact_or_withheld\"; $2)"
}

assert_whole_stacks() {
    assert_samples 95 '_start;.*;make_calls;obedient_call' 'obedient_call|unknown'
}
