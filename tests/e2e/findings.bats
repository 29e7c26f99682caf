#!/usr/bin/env bats
# Idle time, atomic operations, contention and findings, against what the workloads measure.
# shellcheck disable=SC2154 # attach.bash sets the variables

bats_require_minimum_version 1.5.0
load helpers
load attach

# assert_finding KIND SUBJECT_REGEX
assert_finding() {
    assert_json .findings "any(.kind == \"$1\" and (.subject | test(\"$2\")))"
}

# assert_waited SUBJECT: it is near the target's own figure, though a lost wait makes it a bound.
assert_waited() {
    assert_json "$1" "(.value / $(printed lock_wait_ns) - 1 | fabs) <= 0.2"
}

# in_cycles KEY: the nanoseconds that the target printed.
in_cycles() {
    query ".cycles_per_ns * $(printed "$1")"
}

@test "the findings name a hot handler, a slow consumer, lost replies and a contended lock" {
    profile -- "$WORKLOADS/actors-gcc-O2" faults --seconds 0.6
    assert_finding hot_handler '^Parser\\.'
    assert_finding backpressure '^scheduler_send_remote$'
    assert_finding lost_replies '^Oracle$'
    assert_finding contended_lock '^open_vault$'
    assert_json '.findings[] | select(.kind == "lost_replies").evidence.value' '. == 3'
    assert_waited '.findings[] | select(.kind == "contended_lock").ns'
    [[ $(grep -m2 '^===' stdout | tail -1) == '=== Findings ===' ]]
    # The spinning is apart from the send.
    assert_json . '(operation("scheduler_send_remote").total_cycles.value // 0) <
        .idle.total.backpressure_cycles.value'
}

@test "a service with little to do is idle, and has no findings" {
    profile -- "$WORKLOADS/actors-gcc-O2" service --rate 500 --seconds 0.7
    assert_json .findings '. == []'
    assert_json .idle.total '.work_cycles.value * 5 < .spinning_cycles.value + .parked_cycles.value'
    run ! grep -q Findings stdout
}

@test "work, spinning and atomic operations take the time that the program measures" {
    profile -- "$WORKLOADS/wasteful" phases
    assert_near .idle.total.spinning_cycles "$(in_cycles spin_ns)" 30
    assert_near .idle.total.work_cycles "($(in_cycles compute_ns) + $(in_cycles atomic_ns))" 30
    assert_near .atomics.cycles "$(in_cycles atomic_ns)" 30
    assert_json '.atomics.sites[0]' '.function == "synchronise" and (.file | endswith("wasteful.c"))'
}

@test "a locked instruction that runs once for each message is counted" {
    profile -- "$WORKLOADS/actors-gcc-O2" ping-pong --messages 5000000
    assert_json '[.atomics.sites[] | select(.inlined == "mailbox_receive").count.value]' \
        'length > 0 and any(. != null and (. - 5000000 | fabs) <= 2)'
    [[ $(awk '/Avg Cycles/{print $NF}' stdout) =~ ^[0-9]+\.[0-9]+$ ]]
}

@test "waits for a mutex are counted and timed, and those at a barrier are not" {
    profile -- "$WORKLOADS/wasteful" mutex
    assert_waited .contention.futex_ns
    assert_json .contention.futex_waits.value '. >= 10 and . <= 45'
    assert_json '.contention.stacks[0].stack' 'index("contend") != null'
}

@test "waits for a mutex are estimated where watching every switch would cost too much" {
    local shape

    # Many waits in a turn, and waits that span many cycles.
    for shape in '1500 1000' '2 1000000'; do
        # shellcheck disable=SC2086 # two arguments
        profile --budget 1 -- "$WORKLOADS/wasteful" rush $shape
        assert_json .contention.futex_ns \
            ".kind == \"estimate\" and .low <= $(printed lock_wait_ns) and .high >= $(printed lock_wait_ns)"
        assert_json '.contention.stacks[0].stack' 'index("contend") != null'
    done
}

# bats test_tags=vm
@test "a process that hung before aeprof came has a contended lock" {
    start_target "$WORKLOADS/waits" hang
    profile -p "$target" -d 0.5
    assert_near .contention.futex_ns "$(query '.seconds * 1e9')" 20
    assert_json '.contention.stacks[0].stack' 'index("stuck") != null'
}

@test "a spin lock is contention, and not idling" {
    profile -- "$WORKLOADS/wasteful" spin-lock
    assert_near .contention.spin_lock_ns "$(printed spin_lock_ns)" 30
    assert_json '.contention.stacks[0]' '.kind == "spin_lock" and any(.stack[]; . == "contend_spinning")'
}

@test "a condition variable and a join give no finding and no section" {
    profile -- "$WORKLOADS/wasteful" park
    assert_json . '.findings == [] and .contention.futex_ns.value < 1e8'
    run ! grep -E '=== (Findings|Work and Idle Time|Atomic Operations)' stdout
}

@test "a wait that never ends is reported, and a recording keeps it" {
    profile --output run.aeprof -- "$WORKLOADS/wasteful" deadlock
    assert_finding contended_lock '^deadlock$'
    "$AEPROF" report --json again.json run.aeprof >/dev/null
    diff <(jq '.findings, .contention' profile.json) <(jq '.findings, .contention' again.json)
}
