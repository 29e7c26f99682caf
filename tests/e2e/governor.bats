#!/usr/bin/env bats
# Uprobes stay within the budget, and what they report of hot sites is true.
# shellcheck disable=SC2154 # attach.bash sets `target` and `profiler`

load helpers
load attach
load process

ACTORS=$WORKLOADS/actors-gcc-O2

# profile_window ACTORS_ARGUMENT...: attaches with the defaults before the first message.
profile_window() {
    start_target "$ACTORS" --wait --truth truth "$@"
    attach
    kill -USR1 "$target"
    wait_until grep -q 'done' output
    detach
    kill -USR2 "$target"
    wait "$target"
}

true_count() {
    awk -v name="$1" '$1 == "all" && $2 == name { print $3 }' truth
}

@test "a service at 1,000 messages a second is counted exactly, though its polls are hot" {
    profile_window --poisson --rate 1000 --seconds 2 service
    assert_truth honest
    for operation in actor_step mailbox_send mailbox_receive queue_enqueue queue_dequeue; do
        assert_count "$operation" "$(true_count "$operation")"
    done
}

@test "a service at 50,000 messages a second on a 10 ms tick is estimated" {
    profile_window --tick --rate 50000 --seconds 10 service
    assert_truth honest 'actor_step|mailbox_.*|scheduler_.*'
    assert_near 'operation("actor_step").count' "$(true_count actor_step)" 15
    assert_json 'operation("actor_step").count' '.kind == "estimate"'
}

@test "a saturated program is counted by its runtime's own counter" {
    profile_window --workers 1 --messages 60000000 ping-pong
    assert_truth honest
    assert_near 'operation("actor_step").count' "$(true_count actor_step)" 10
}

@test "a saturated program that gets a quarter of a CPU is not taken for one with time to spare" {
    start_target taskset -c 0 "$WORKLOADS/flood" 0 400000 1500
    for _ in {1..3}; do in_background taskset -c 0 sha256sum /dev/zero; done
    attach --func event
    kill -USR1 "$target"
    wait "$target"
    wait "$profiler"
    assert_json 'operation("event").count' '.kind == "absent" and (.why | test("changes the program"))'
}

@test "a flood that falls between the bursts is allowed for, or the count is withheld" {
    start_target "$WORKLOADS/flood" 2 2400000
    attach --func event
    kill -USR1 "$target"
    wait "$target"
    wait "$profiler"
    assert_json 'operation("event").count' "(.kind | IN(\"absent\", \"lower_bound\")) or
        .high >= $(awk '$1 == "calls" { print $2 }' output)"
}

# bats test_tags=vm
@test "a saturated program with no such counter has its count withheld" {
    profile --no-patch --func cost_50 -- "$WORKLOADS/costs" 50 "$(scaled 40000000)"
    assert_json 'operation("cost_50").count' '.kind == "absent" and (.why | test("--patch"))'
}

# bats test_tags=vm
@test "when the load jumps while aeprof is stopped, the hot probes still go" {
    start_target "$ACTORS" --wait --workers 1 --messages "$(scaled 50000000)" ping-pong
    attach
    kill -STOP "$profiler"
    kill -USR1 "$target"
    # With its probes in, this run would take ten minutes.
    wait_until grep -q 'done' output
    kill -CONT "$profiler"
    detach
}

@test "a child does not keep the breakpoints that it inherits" {
    local before

    start_target "$WORKLOADS/vigilant" forking
    before=$(code_of "$target")
    attach --func 'vigilant_*' --exact
    kill -USR1 "$target"
    wait_until grep -q child output
    [[ $(code_of "$target") != "$before" ]]
    wait_until code_is "$(awk '$1 == "child" { print $2 }' output)" "$before"
    detach
    assert_target_is_well
}

@test "a killed aeprof leaves no probe behind" {
    local before

    start_target "$WORKLOADS/vigilant" epoll
    before=$(code_of "$target")
    attach --func 'vigilant_*' --exact
    [[ $(code_of "$target") != "$before" ]]
    kill -KILL "$profiler"
    wait_until code_is "$target" "$before"
    assert_target_is_well
}

@test "long calls of a launched program get percentiles" {
    profile --func cost_sleep -- "$WORKLOADS/costs" sleep 200
    assert_count cost_sleep 200
    assert_json 'operation("cost_sleep").latency_ns' \
        '.p50.value > 1500000 and .p50.value <= .p95.value and .p95.value <= .p99.value'
    assert_near 'operation("cost_sleep").avg_cycles' "$(printed cycles)" 50
}
