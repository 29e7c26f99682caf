#!/usr/bin/env bats
# Cycles, held against functions whose cost the workload measures on an unprobed twin.

load helpers

# assert_cost NAME CALLS PERCENT [AEPROF_OPTION...]
assert_cost() {
    profile --func "cost_$1" "${@:4}" -- "$WORKLOADS/costs" "$1" "$2"
    assert_count "cost_$1" "$(printed calls)"
    assert_near "operation(\"cost_$1\").avg_cycles" "$(printed cycles)" "$3"
}

@test "a function of 50 cycles is within 25%" {
    assert_cost 50 40000000 25
}

@test "a function of 250 cycles is within 10%" {
    assert_cost 250 8000000 10
}

@test "a function of 2,000 cycles is within 10%" {
    assert_cost 2000 1000000 10
}

@test "a function of 200,000 cycles is within 10%" {
    assert_cost 200000 10000 10
}

@test "with uprobes alone, a function of 200,000 cycles is within 10%" {
    assert_cost 200000 10000 10 --no-patch --budget 20
}

@test "with --exact, the probes' cost is not reported as the function's" {
    assert_cost 2000 600000 25 --exact --no-patch
}

@test "recursion 200 deep is counted in full and charged once" {
    assert_cost recursive 1000000 10
}

# bats test_tags=vm
@test "recursion 200 deep is counted in full by uprobes" {
    profile --func cost_recursive --exact --no-patch -- \
        "$WORKLOADS/costs" recursive "$(scaled 16000)"
    assert_count cost_recursive "$(printed calls)"
}

# A call sleeps 2 ms and computes for about 0.1 ms, so few samples fall in it.
@test "sleep counts as wall time, not as cycles" {
    profile --func cost_sleep --no-patch -- "$WORKLOADS/costs" sleep 600
    assert_count cost_sleep "$(printed calls)"
    assert_json 'operation("cost_sleep").avg_cycles' ".value > 0 and .value < 3 * $(printed cycles)"
    assert_json 'operation("cost_sleep").latency_ns.p50' '.value > 1500000'
}

@test "the CSV's average is its total over its count" {
    profile --func cost_2000 -- "$WORKLOADS/costs" 2000 200000
    awk -F, '$2 == "cost_2000" && $5 != "" { rows++; wrong += ($4 / $3 - $5) ^ 2 > 0.01 }
        END { exit wrong || !rows }' profile.csv
}

# One worker, since time spent waiting for a second depends on the machine's load.
@test "each operation's share of time is the same with counters as without" {
    local run=("$WORKLOADS/actors-gcc-O2" --workers 1 --messages 60000000 mix)

    profile --no-patch -- "${run[@]}"
    mv profile.json unpatched.json
    profile -- "${run[@]}"
    assert_json '[share("actor_step", "mailbox_send")]' 'all(. > 0.01)'
    for operation in mailbox_{send,receive} batch_{send,receive} spsc_{en,de}queue actor_step; do
        # The time of an operation that took less than its first probes is withheld.
        unpatched=$(jq -L "$E2E" "include \"profile\"; share(\"$operation\")? // 0" unpatched.json)
        assert_json "share(\"$operation\")" "(. - $unpatched | fabs) <= 0.03 + 0.15 * $unpatched"
    done
}
