#!/usr/bin/env bats
# Counts and misses, held against those that the actor workload keeps itself.

load helpers

STEPS_AND_SENDS='actor_step|aether_send_message|scheduler_send_.*|messages'

# profile_mix VARIANT MESSAGES PLACEMENT [AEPROF_OPTION...]
profile_mix() {
    profile "${@:4}" -- "$WORKLOADS/actors-$1" --messages "$(scaled "$2")" "$3" --truth truth mix
}

assert_mix_is_exact() {
    profile_mix "$1" 1000000 --move
    assert_truth exact
}

assert_csv_cores_are_true() {
    diff <(awk '$1 != "all" && $3 > 0 { print $1 "," $2 "," $3 }' truth | sort) \
        <(awk -F, 'NR > 1 && $3 != "0" { print $1 "," $2 "," $3 }' profile.csv | sort)
}

@test "the mix completes and misses every queue operation" {
    "$WORKLOADS/actors-gcc-O2" --truth truth mix
    [ "$(awk '$3 > 0 && $4 > 0' truth | wc -l)" -eq 8 ]
}

@test "the truth for ping-pong is what arithmetic gives" {
    "$WORKLOADS/actors-gcc-O2" --messages 1000 --spread --truth truth ping-pong
    for operation in mailbox_send mailbox_receive queue_enqueue actor_step messages; do
        grep -x "all $operation 2001 0" truth
    done
}

@test "gcc -O0: counts and misses are exact while threads move" {
    assert_mix_is_exact gcc-O0
}

# bats test_tags=vm
@test "gcc -O2: counts and misses are exact while threads move" {
    assert_mix_is_exact gcc-O2
}

@test "clang -O0: counts and misses are exact while threads move" {
    assert_mix_is_exact clang-O0
}

@test "clang -O2: counts and misses are exact while threads move" {
    assert_mix_is_exact clang-O2
}

@test "a static program's counts are exact" {
    assert_mix_is_exact static
}

@test "a non-PIE program's counts are exact" {
    assert_mix_is_exact no-pie
}

@test "counts are exact with the runtime in a shared library" {
    assert_mix_is_exact shared
}

@test "gcc -O3 -flto: counts are exact or withheld" {
    profile_mix gcc-lto 1000000 --move
    assert_truth exact_or_withheld
    assert_truth exact actor_step
}

@test "clang -O3 -flto: counts are exact or withheld" {
    profile_mix clang-lto 1000000 --move
    assert_truth exact_or_withheld
    assert_truth exact actor_step
}

@test "ping-pong and the ring are exact at full speed" {
    for scenario in ping-pong ring; do
        profile -- "$WORKLOADS/actors-gcc-O2" --messages 5000000 --truth truth "$scenario"
        assert_truth exact
    done
}

@test "each count is booked to the core that it ran on" {
    profile_mix gcc-O2 1000000 --pin
    assert_csv_cores_are_true
}

@test "--exact counts every call with uprobes alone" {
    for variant in gcc-O0 gcc-O2 clang-O2; do
        profile_mix "$variant" 3000 --move --exact --no-patch
        assert_truth exact
    done
}

# bats test_tags=vm
@test "--exact books each count to the core that it ran on" {
    profile_mix gcc-O2 3000 --pin --exact --no-patch
    assert_csv_cores_are_true
}

@test "--no-patch at full speed gives no wrong count" {
    profile_mix gcc-O2 10000000 --move --no-patch
    assert_truth honest
}

@test "--no-patch gives no wrong count for a paced service" {
    profile --no-patch -- "$WORKLOADS/actors-gcc-O2" --rate 500000 --seconds 2 --truth truth service
    assert_truth honest
}

@test "without debug info, steps and sends are exact and have cycles" {
    profile_mix plain 5000000 --move
    assert_truth exact "$STEPS_AND_SENDS"
    assert_json 'operation("actor_step").avg_cycles' '.value > 0'
    assert_json 'operation("scheduler_send_remote").avg_cycles' '.value > 0'
    assert_json .summary '.source == "sends" and .avg_cycles.value > 0'
}

@test "without debug info, the inlined operations are named with the cure and never shown as 0" {
    profile_mix plain 100000 --move
    assert_truth exact_or_withheld
    for operation in mailbox_{send,receive} batch_{send,receive} {spsc,queue}_{en,de}queue; do
        assert_json .missing "any(.name == \"$operation\" and (.why | test(\"-g\")))"
        grep -qw "$operation" stdout
    done
}

@test "the report's summary counts each message once and has one bare average" {
    profile_mix gcc-O2 5000000 --move
    [ "$(awk '/^Total Messages/ { print $NF }' stdout)" = \
        "$(awk '$2 == "messages" { print $3 }' truth)" ]
    [[ $(awk '/Avg Cycles/ { print $NF }' stdout) =~ ^[0-9]+(\.[0-9]+)?$ ]]
}
