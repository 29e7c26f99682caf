#!/usr/bin/env bats
# --actors: the message graph, backlogs, waits and the busiest actors.

load helpers
load attach

PIPELINE=(--rate 500 --seconds 0.4 pipeline)

actor() {
    echo ".traffic.types[] | select(.name == \"$1\")"
}

edge() {
    echo ".traffic.edges[] | select(.from == \"$1\" and .to == \"$2\")"
}

assert_exactly() {
    assert_json "$1" ".kind == \"exact\" and .value == $2"
}

# assert_pipeline_graph LINES: the main thread sent that many, and the second a quarter as many.
assert_pipeline_graph() {
    local all=$(($1 * 5 / 4))

    assert_json .traffic.edges 'length == 4'
    assert_exactly "$(edge main Splitter).messages" "$1"
    assert_exactly "$(edge feed Splitter).messages" $(($1 / 4))
    assert_exactly "$(edge Splitter Checker).messages" "$all"
    assert_exactly "$(edge Splitter Writer).messages" "$all"
    assert_exactly "$(edge Splitter Checker).cross_core" 0
    assert_exactly "$(edge Splitter Writer).cross_core" 1
    assert_json "$(edge feed Splitter)" .from_thread
    assert_exactly "$(actor Splitter).in" "$all"
    assert_exactly "$(actor Splitter).out" $((2 * all))
    assert_exactly "$(actor Writer).out" 0
    assert_exactly "$(actor Writer).backlog" 0
    # The workload notes a message a moment before the send, and a moment after the step has it.
    assert_json "$(actor Writer).peak" ".kind == \"exact\" and (.value - $(printed peak) | fabs) <= 2"
}

@test "at a low rate the graph and the backlog are exact, and waits are within 10%" {
    profile --actors -- "$WORKLOADS/actors-plain" "${PIPELINE[@]}"
    assert_pipeline_graph 200
    for percentile in p50 p95 p99; do
        assert_near "$(actor Writer).wait_ns.$percentile" "$(printed $percentile)" 10
    done
    assert_json "$(actor Writer)" '(.backlog_points | max) == .peak.value and .growth.value > 0'
    assert_json .traffic '(.sampled or .relative) | not'
    grep -Eq '^ +250 +33\.3% +100\.0% +Splitter +Writer$' stdout
}

@test "the graph is the same for other compilers" {
    for variant in gcc-O0 clang-O2 no-pie; do
        profile --actors --budget 20 -- "$WORKLOADS/actors-$variant" --rate 500 --seconds 0.04 \
            pipeline
        assert_pipeline_graph 20
    done
}

# bats test_tags=vm
@test "a ring of nested steps has an exact graph with every call probed" {
    profile --actors --exact -- "$WORKLOADS/actors-plain" --messages 100 ring
    assert_exactly "$(edge Node Node).messages" 100
    assert_exactly "$(edge main Node).messages" 1
    assert_exactly "$(actor Node).backlog" 0
}

@test "after attaching, a backlog is relative and a wait is a lower bound" {
    start_target "$WORKLOADS/actors-plain" --wait "${PIPELINE[@]}"
    attach --actors --budget 20
    # shellcheck disable=SC2154 # start_target sets it
    kill -USR1 "$target"
    wait_until grep -q "^done" output
    detach
    grep -q 'change since measuring began' stdout
    cp output stdout
    assert_pipeline_graph 200
    assert_json .traffic .relative
    assert_json "$(actor Writer).wait_ns.p50" \
        ".kind == \"lower_bound\" and (.value / $(printed p50) | . > 0.7 and . < 1.02)"
}

@test "each message counts once through batches, streams, full queues and empty steps" {
    profile --actors --exact -- "$WORKLOADS/actors-plain" --messages 20000 mix
    assert_json '[.traffic.edges[].messages.value] | add' \
        ". == $(awk '/result right/ { print $2 }' stdout)"
}

@test "hot traffic gives shares of a sample, and no count or backlog that probes have changed" {
    start_target "$WORKLOADS/actors-plain" --wait --messages 100000000000 ping-pong
    kill -USR1 "$target"
    profile --actors --patch --budget 6 -d 2 -p "$target"
    assert_json .traffic .sampled
    assert_json "$(edge Ping Pong).share" '.kind == "estimate" and (.value - 0.5 | fabs) < 0.05'
    assert_json "$(edge Ping Pong).messages" '.kind == "lower_bound"'
    assert_json "$(actor Pong)" '[.backlog, .peak, .wait_ns.p50] | all(.kind == "absent")'
    assert_json '[.traffic.edges[] | select(.from == .to)]' 'length == 0'
}

@test "the busiest actor is found among more than the table holds" {
    profile --actors --exact -- "$WORKLOADS/actors-plain" --messages 40000 crowd
    assert_exactly "$(edge Mayor Citizen).messages" 40000
    assert_json .traffic.instances 'length == 1 and .[0].type == "Mayor"'
    assert_exactly '.traffic.instances[0].messages' 10000
}

@test "a program whose sends cannot be followed gets the reason, and no graph" {
    profile --actors -- "$WORKLOADS/actors-gcc-lto" --messages 1000 ring
    assert_json .traffic '(.why_none | test("inlined")) and .edges == []'
    profile --actors -- true
    grep -q 'no send function was found' stdout
}
