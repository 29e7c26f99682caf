#!/usr/bin/env bats
# Steps, cycles, asks and panics by actor type and handler, against the workload's own account.
# shellcheck disable=SC2154 # start_target sets `target`

load helpers
load attach

actor() {
    echo ".actors[] | select(.name == \"$1\")"
}

handler() {
    echo ".actors[].handlers[] | select(.name | test(\"^$1\$\"))"
}

# true_count TYPE WHAT
true_count() {
    awk -v type="$1" -v what="$2" '$1 == type && $2 == what { sum += $3 } END { print sum + 0 }' types
}

assert_exact() {
    assert_json "$1" ".kind == \"exact\" and .value == $2"
}

assert_questions_exact() {
    local type

    for type in Sage Porter; do
        assert_exact "$(actor $type).steps" "$(true_count $type steps)"
        assert_exact "$(actor $type).panics" "$(true_count $type panics)"
        assert_exact "$(actor $type).asks.count" "$(true_count $type asks)"
        assert_exact "$(actor $type).asks.timeouts" "$(true_count $type timeouts)"
    done
    assert_exact "$(handler Sage.Sum).steps" "$(true_count Sage '#0')"
    assert_exact "$(handler 'Sage.#1').steps" 3
    assert_exact "$(actor Sage).asks.empty" 3
    assert_json "$(actor Porter).asks" '.timeouts.value == 3 and .timed_out_ns >= 119e6 and
        .latency_ns.p50.high >= 40e6 and .waiting == 0'
}

@test "types and handlers are counted exactly, whatever built the program" {
    for variant in gcc-O0 gcc-lto clang-lto plain no-pie shared; do
        echo "$variant"
        profile -- "$WORKLOADS/actors-$variant" --messages 20000 --types types mix
        for type in Sink Bulk Fragile Load_Source; do
            assert_exact "$(actor $type).steps" "$(true_count $type steps)"
        done
        assert_exact "$(handler 'Sink.(Add|#0)').steps" "$(true_count Sink '#0')"
        assert_exact "$(handler 'Load_Source.(Ack|#1)').steps" "$(true_count Load_Source '#1')"
        assert_exact "$(handler 'Load_Source.(Begin|#2)').steps" "$(true_count Load_Source '#2')"
        assert_json '[.actors[].panics.value // 0] | add' ". == $(true_count Fragile panics)"
        assert_json '[.operations[].name | select(test("Sink|panics"))]' 'length == 0'
    done
    [[ $(<profile.csv) != *Sink* ]]
}

@test "a handler has its callees' time and its source, and an inner step is charged alone" {
    profile -- "$WORKLOADS/actors-gcc-O0" --messages "$(scaled 3000000)" ping-pong
    assert_json "$(handler Ping.Ball)" '.samples > 0 and (.file | endswith("ping_pong.c"))'
    assert_json '[([.actors[].cycles.value] | add), operation("actor_step").total_cycles.value]' \
        '.[0] / .[1] - 1 | fabs < 0.001'
    assert_json '[.actors[] | ([.handlers[].samples] | add // 0) <= .samples]' all
    grep -E '^ +Pong\.Ball +[0-9]+ .*ping_pong\.c:[0-9]+$' stdout
}

@test "asks, timeouts, empty replies and panics go to their types" {
    for variant in plain clang-O2; do
        profile -- "$WORKLOADS/actors-$variant" --rate 200 --seconds 0.2 --types types questions
        assert_questions_exact
    done
    grep -E '^ +Porter +3 +3 ' stdout
}

@test "they do so when aeprof attaches, too" {
    start_target "$WORKLOADS/actors-plain" --wait --rate 50 --seconds 0.3 --types types questions
    attach
    kill -USR1 "$target"
    wait_until grep -q 'done' output
    detach
    assert_questions_exact
}

@test "timeouts are still counted when asks are too many to follow" {
    profile --budget 0.5 -- "$WORKLOADS/actors-plain" --rate 100000 --seconds 0.1 --types types \
        questions
    assert_json '[.actors[].asks.timeouts.value // 0] | add' '. == 3'
    assert_json '[.actors[].asks.count.value // 0] | add' \
        ". == $(true_count Sage asks) + $(true_count Porter asks)"
}

@test "an ask that never ends is shown" {
    run "$AEPROF" --json profile.json -- "$WORKLOADS/actors-plain" --rate 100 --seconds 0.03 \
        --spread questions
    assert_json "$(actor Porter).asks" '.waiting == 1 and .longest_wait_ns >= 0.9e9'
    [[ $output == *"1, for up to "* ]]
}
