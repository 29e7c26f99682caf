#!/usr/bin/env bats
# --event: samples that weigh events, held against the kernel's own accounting.
# shellcheck disable=SC2154 # bats sets `status`, `output` and `lines`

load helpers

EVENTS=$WORKLOADS/events

# assert_refused REGEX ARGUMENT...: in one line, and before the command runs.
assert_refused() {
    run "$AEPROF" "${@:2}" -- touch ran
    [[ $status == 125 && ${#lines[@]} == 1 && $output =~ $1 && ! -e ran ]] || fail "$output"
}

@test "every page fault is seen at a period of 1, on the stack that caused it" {
    profile --event faults/period=1/ -- "$EVENTS" faults 1000
    assert_json .samples '.event == "page-faults" and .lost == 0 and .events.kind == "exact"'
    assert_json .samples.events.value ". >= $(printed faults) and . <= $(printed faults_ever) + 50"
    assert_json '.functions[] | select(.name == "touch_pages").self_events.value' \
        '. >= 1000 and . <= 1002'
    (($(samples_matching '^events;_start;.*main;.*touch_pages$') >= 1000))
}

@test "sampled page faults add up to getrusage's, and every output says what they are" {
    profile --event page-faults -- "$EVENTS" faults 50000
    assert_near .samples.events "$(printed faults)" 3
    assert_json "$(samples_matching .) / $(printed faults) - 1" 'fabs <= 0.03'
    [[ $(head -1 profile.folded) == '# weights are page-faults, not time' ]]
    grep -Eq '^Event: +~[0-9]+ page-faults' stdout
    assert_json .samples '.period_ns == null and .weight_ns == null'
    assert_json .functions 'all(.self_ns.kind == "absent")'
}

@test "context switches add up to getrusage's" {
    profile --event cs/period=1/ -- "$EVENTS" switches 300
    assert_json "$(samples_matching ';take_naps;') / $(printed switches)" '. >= 0.98 and . <= 1.02'
}

@test "operations keep their counts, and get no cycles from such samples" {
    profile --event page-faults/period=1/ -- "$WORKLOADS/actors-gcc-O2" --messages 20000 \
        --truth truth ping-pong
    assert_truth exact actor_step
    assert_json '[.operations[] | select(.time_methods == []) | ., .cores[] | .total_cycles.kind]' \
        'length > 0 and all(. == "absent")'
    assert_json '[.operations[].time_methods[]]' 'all(. != "samples")'
}

@test "a hardware event is sampled, or refused in one line where there is no counter" {
    if compgen -G '/sys/bus/event_source/devices/cpu*' &&
        profile --event cycles -- "$EVENTS" spin 200; then
        assert_json .samples '.event == "cycles" and .kept > 0'
    else
        assert_refused 'no counter for cycles' --event cpu-cycles
    fi
}

@test "unknown events and options that contradict one are refused" {
    assert_refused "no event 'cyclez'.*page-faults" --event cyclez
    assert_refused "no event ''" --event ''
    assert_refused 'page-faults/period=N/' --event faults/period=0/
    assert_refused 'page-faults/period=N/' --event faults/
    assert_refused 'period=N' --event faults -F 99
    assert_refused 'off-cpu' --event faults --off-cpu
}
