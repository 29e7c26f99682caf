#!/usr/bin/env bats
# --off-cpu, held against the workload's own clock.
# shellcheck disable=SC2154 # attach.bash sets the variables

load helpers
load attach

WAITS=$WORKLOADS/waits

# time_of FUNCTION: the filter for its time, callees included.
time_of() {
    echo "first(.functions[] | select(.name == \"$1\" and (.kernel | not))).total_time"
}

assert_wall_time() {
    assert_near "$(time_of "$1").wall_ns" "$(printed "$1")" 5
}

# Both threads of `waits hang` were blocked for all of the time that was measured.
assert_hang() {
    local name

    for name in lock_wait pipe_read; do
        assert_near "$(time_of "$name").blocked_ns" "$(query '.seconds * 1e9')" 5
    done
    assert_json '[.waits[].stack | select(index("lock_wait"))][0]' 'index("stuck") != null'
    assert_json '[.waits[].stack | select(index("pipe_read"))][0]' '.[0] == "_start"'
}

@test "sleeps, lock waits and pipe reads have their true times, which add up to a thread's life" {
    local name

    profile --off-cpu -- "$WAITS" known
    for name in long_sleep lock_wait pipe_read waiter; do
        assert_wall_time "$name"
    done
    assert_near "$(time_of lock_wait).blocked_ns" "$(printed lock_wait)" 10
    assert_near '(.threads[] | select(.entry == "waiter")).time.wall_ns' "$(printed waiter)" 5
    assert_json 'first(.functions[] | select(.name == "long_sleep"))' '.total_samples < 5'
    # Folded weights are microseconds, and the kernel's frames follow the program's.
    assert_near "{kind: \"exact\", value: $(samples_matching ';main;.*long_sleep;.*nanosleep_\[k\]')}" \
        "($(printed long_sleep) / 1000)" 5
    grep -A 12 'Longest Waits' stdout | grep -E 'pipe_read \[k\] <'
    # Thousands of short ones, of which only some are kept.
    assert_wall_time short_sleeps
    assert_near 'first(.waits[] | select(.stack | index("short_sleeps"))).count' 4000 15
}

@test "threads that share a CPU wait for it, and that time is not charged as cycles" {
    profile --off-cpu --func compete -- "$WAITS" crowd
    assert_wall_time compete
    assert_near "$(time_of compete).runnable_ns" "$(printed displaced)" 10
    assert_json "$(time_of compete).blocked_ns" '.value < 5e7'
    assert_near 'first(.functions[] | select(.name == "compete")).total_ns' 6e8 20
}

@test "under heavy switching, few waits are kept and their estimates hold the truth" {
    local name

    profile --off-cpu -- "$WAITS" rally 80000 5000
    for name in quick_return slow_return; do
        assert_json "$(time_of "$name").wall_ns" ".kind == \"estimate\" and
            (.value - $(printed "$name") | fabs) < 2.5 * (.high - .value) and .high < 1.4 * .value"
    done
    assert_json .samples '.lost_waits == 0'
}

@test "threads that sleep through the whole run show with their stacks" {
    start_target "$WAITS" hang
    profile --off-cpu -p "$target" -d 1
    assert_hang
}

@test "a pause is left out, and saving in mid-run has the waits in progress" {
    start_target "$WAITS" hang
    attach --off-cpu
    sleep 0.5
    kill -USR2 "$profiler"
    wait_until grep -q paused progress
    sleep 0.4
    kill -USR2 "$profiler"
    wait_until grep -q resumed progress
    sleep 0.5
    kill -USR1 "$profiler"
    wait_until test -s profile.json
    assert_hang
    detach
    assert_hang
}

@test "--cgroup has the waits of its members and of nothing else" {
    local group

    group=$(findmnt -n -f -t cgroup2 -o TARGET)/aeprof-waits-$$
    start_target "$WAITS" hang
    start_target "$WAITS" hang
    mkdir "$group"
    echo "$target" >"$group/cgroup.procs"
    profile --off-cpu --cgroup "$group" -d 1 || true
    kill "$target"
    wait_until rmdir "$group"
    assert_hang
}

@test "-a has the waits of every process in its PID namespace" {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --pid --fork --kill-child --mount-proc sh -c \
        '{ "$0" hang & } | read -r _; exec "$1" -a --off-cpu -d 1 --json profile.json' \
        "$WAITS" "$AEPROF" >stdout 3>&-
    assert_hang
}

@test "without BPF it is refused in one line" {
    run setpriv --bounding-set -all --inh-caps -all "$AEPROF" --off-cpu -- true
    [[ $status == 125 && ${#lines[@]} == 1 && $output == *'--off-cpu needs BPF'* ]]
}

# bats test_tags=vm
@test "a wait that ends and one that does not both have their stacks, on any kernel" {
    profile --off-cpu -- sleep 0.3
    (($(samples_matching '^sleep;.*nanosleep;.*nanosleep_\[k\]') > 250000))
    start_target "$WAITS" hang
    profile --off-cpu -p "$target" -d 0.2
    (($(samples_matching ';stuck;lock_wait;.*futex.*_\[k\]') > 150000))
}
