#!/usr/bin/env bats
# Attaching to targets as they come. Each order `work` makes 1,000 calls.
# shellcheck disable=SC2016,SC2154 # inner shells expand these; obedient.bash sets the variables

load helpers
load obedient
load process

cgroup_root() {
    findmnt -n -f -t cgroup2 -o TARGET
}

setup_file() {
    export GROUP=aeprof-test-$$
    mkdir -p "$(cgroup_root)/$GROUP/inner"
}

teardown_file() {
    wait_until rmdir "$(cgroup_root)/$GROUP/inner" "$(cgroup_root)/$GROUP"
}

# join CGROUP PID
join() {
    echo "$2" >"$(cgroup_root)/$1/cgroup.procs"
}

is_patched() {
    grep -q memfd:aeprof "/proc/$1/maps"
}

# profile_contained OPTION...
profile_contained() {
    mkdir private
    start_target a unshare --pid --fork --kill-child --mount --mount-proc sh -c \
        'mount -t tmpfs none private && cp "$0" private/app && exec private/app' "$WORKLOADS/obedient"
    attach "$@" -p "$(pgrep -P "$target")"
    order a work
    detach
    assert_count obedient_call 1000
    assert_whole_stacks
}

@test "a target in its own PID and mount namespaces, with its binary on a private tmpfs" {
    profile_contained
}

# bats test_tags=vm
@test "--patch reaches into those namespaces too" {
    profile_contained --patch
}

# in_pid_namespace FUNCTION: runs it as the first process of a new one.
in_pid_namespace() {
    unshare --pid --fork --kill-child --mount-proc bash -e -c \
        'source "$0/helpers.bash"; source "$0/obedient.bash"; eval "$1"; "$2"' \
        "$E2E" "$(declare -f "$1")" "$1" 3>&-
}

# The second target's PID is the first one's again. The third keeps the run going.
reuse_a_pid() {
    start_target keeper
    local keeper=$target
    start_target a
    local first=$target
    attach -p "$first,$keeper"
    order a work
    echo quit >a.orders
    wait "$first"
    mkfifo b.orders
    : >b.output
    echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
    in_background with_orders b "$WORKLOADS/obedient"
    [[ $! == "$first" ]]
    wait_until has_done b 1
    order b deep
    detach
}

@test "aeprof in a PID namespace of its own, where a target's PID is used again" {
    in_pid_namespace reuse_a_pid
    assert_count obedient_call 1000
    assert_whole_stacks
    [[ $(samples_matching work_deep) == 0 ]]
}

@test "a /proc of another PID namespace is refused" {
    run unshare --pid --fork "$AEPROF" -- true
    [[ $status == 125 && $output == *'--mount-proc'* ]]
}

@test "a binary that was deleted, and another that was replaced" {
    local first

    cp "$WORKLOADS/obedient" deleted
    cp "$WORKLOADS/obedient" replaced
    start_target a ./deleted
    first=$target
    start_target b ./replaced
    rm deleted replaced
    cp "$WORKLOADS/follow" replaced
    attach -p "$first,$target"
    order a work
    order b work
    detach
    assert_count obedient_call 2000
    assert_whole_stacks
}

@test "several PIDs, one given twice and one that exits early, until the last has exited" {
    local first

    start_target a
    first=$target
    start_target bystander
    start_target b
    attach -p "$first,$target" -p "$first"
    order a work
    echo quit >a.orders
    wait "$first"
    order bystander work
    order b work thread
    echo quit >b.orders
    wait "$profiler"
    assert_count obedient_call 3000
}

@test "a late thread is counted exactly, and a late library never wrongly" {
    start_target a
    attach --func plugin_call -p "$target"
    order a thread library
    detach
    assert_count obedient_call 1000
    assert_never_wrong plugin_call 1000
    assert_samples 95 ';work;make_calls;obedient_call' obedient_call
}

# bats test_tags=vm
@test "a process whose main thread has exited" {
    start_target a
    order a retire
    wait_until grep -q zombie "/proc/$target/status"
    attach -p "$target"
    order a work
    detach
    assert_never_wrong obedient_call 1000
    assert_samples 90 ';make_calls;obedient_call'
    attach --patch -p "$target"
    order a work
    detach
    assert_never_wrong obedient_call 1000
    # Without this there is no way to hand it the counters.
    if [[ $(printf '6.9\n%s\n' "$(uname -r)" | sort -V | head -1) == 6.9 ]]; then
        assert_count obedient_call 1000
    fi
}

@test "a process that calls exec is followed into the same program and into another" {
    cp "$WORKLOADS/obedient" other
    start_target a
    attach -p "$target"
    order a work exec work 'exec ./other' work
    detach
    assert_never_wrong obedient_call 3000
    assert_json 'operation("obedient_call").count.value' '. >= 1500'
    assert_whole_stacks
}

@test "--patch follows an exec, and leaves the new program clean" {
    start_target a
    attach --patch -p "$target"
    order a work exec
    wait_until is_patched "$target"
    order a work
    detach
    assert_never_wrong obedient_call 2000
    assert_json 'operation("obedient_call").count.value' '. >= 1900'
    runs_freely "$target"
    attach --patch -p "$target"
    order a work
    detach
    assert_count obedient_call 1000
}

@test "a zombie and aeprof's own PID are refused by name" {
    start_target a sh -c 'true & exec "$0"' "$WORKLOADS/obedient"
    wait_until pgrep -r Z -P "$target"
    run "$AEPROF" -p "$(pgrep -P "$target")"
    [[ $status == 125 && $output == *zombie* ]]
    run sh -c 'exec "$0" -p $$' "$AEPROF"
    [[ $status == 125 && $output == *'aeprof itself'* ]]
}

@test "--cgroup counts its descendants and nothing else, by either form of the path" {
    local path

    start_target a
    join "$GROUP" "$target"
    start_target b
    join "$GROUP/inner" "$target"
    start_target bystander
    for path in "$GROUP" "/$GROUP" "$(cgroup_root)/$GROUP"; do
        attach --cgroup "$path"
        order a work spawn
        order b thread
        order bystander deep
        detach
        assert_count obedient_call 2000
        assert_samples 90 ';make_calls;obedient_call'
        [[ $(samples_matching work_deep) == 0 ]]
    done
}

# bats test_tags=vm
@test "--cgroup with --patch counts a fork exactly" {
    start_target a
    join "$GROUP" "$target"
    attach --patch --cgroup "$GROUP"
    order a work fork
    detach
    assert_count obedient_call 2000
    assert_whole_stacks
}

@test "--cgroup without --patch does not call the count of a fork exact" {
    start_target a
    join "$GROUP" "$target"
    attach --cgroup "$GROUP"
    order a work fork
    detach
    assert_never_wrong obedient_call 2000
    assert_whole_stacks
}

@test "--cgroup takes in a process that joins, and one that starts there" {
    start_target a
    attach --patch --cgroup "$GROUP"
    join "$GROUP/inner" "$target"
    wait_until is_patched "$target"
    order a work
    start_target b sh -c 'echo $$ >"$1/cgroup.procs" && exec "$0"' "$WORKLOADS/obedient" \
        "$(cgroup_root)/$GROUP"
    wait_until is_patched "$target"
    order b work
    detach
    assert_never_wrong obedient_call 2000
    assert_json 'operation("obedient_call").count.value' '. >= 1900'
    assert_whole_stacks
}

@test "--cgroup does not call a count exact that lacks a member which came and went" {
    start_target a
    join "$GROUP" "$target"
    start_target b
    attach --patch --cgroup "$GROUP"
    order a work
    kill -STOP "$profiler"
    join "$GROUP" "$target"
    order b work
    echo quit >b.orders
    wait "$target"
    kill -CONT "$profiler"
    detach
    assert_never_wrong obedient_call 2000
}

@test "a cgroup that does not exist is refused" {
    run "$AEPROF" --cgroup "$GROUP/none"
    [[ $status == 125 && $output == *'no cgroup'* ]]
}
