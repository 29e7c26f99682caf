#!/usr/bin/env bats
# --patch gives exact counts in a running process, and leaves it as it was.
# shellcheck disable=SC2154 # attach.bash sets `target` and `profiler`

load helpers
load attach
load process

# count_window VARIANT
count_window() {
    local before

    start_target "$WORKLOADS/actors-$1" --wait --move --messages "$(scaled 1000000)" \
        --truth truth mix
    before=$(code_of "$target")
    attach --patch
    kill -USR1 "$target"
    wait_until grep -q 'done' output
    detach
    wait_until code_is "$target" "$before"
    kill -USR2 "$target"
    wait "$target"
}

# bats test_tags=vm
@test "--patch counts a known window exactly, with gcc" {
    count_window gcc-O2
    assert_truth exact
}

@test "--patch counts a known window exactly, with clang" {
    count_window clang-O2
    assert_truth exact
}

# One copy of mailbox_send there has no long instruction near it, and stays on uprobes.
@test "--patch counts a known window in a shared library" {
    count_window shared
    assert_truth honest
    assert_truth exact 'actor_step|mailbox_receive|(queue|spsc)_.*|scheduler_.*'
}

@test "without --patch, a running process gets no mapping of ours" {
    start_target "$WORKLOADS/vigilant" mixed
    attach --func 'vigilant_*'
    [[ $(grep -c memfd:aeprof "/proc/$target/maps") == 0 ]]
    detach
    assert_target_is_well
}

@test "epoll_wait does not fail in the thread that is stopped, and repeated runs leave two mappings" {
    local descriptors

    start_target "$WORKLOADS/vigilant" epoll
    descriptors=$(ls "/proc/$target/fd")
    for _ in 1 2 3 4 5; do
        profile --patch --func vigilant_mix -d 0.05 -p "$target"
        assert_json 'operation("vigilant_mix").count' '.kind == "exact" and .value >= 1000'
    done
    [[ $(grep -c memfd:aeprof "/proc/$target/maps") == 2 ]]
    [[ $(ls "/proc/$target/fd") == "$descriptors" ]]
    assert_target_is_well
}

@test "a child that was forked during the run loses its patches too" {
    local before child

    start_target "$WORKLOADS/vigilant" forking
    before=$(code_of "$target")
    attach --patch --func vigilant_mix
    kill -USR1 "$target"
    wait_until grep -q child output
    child=$(awk '$1 == "child" { print $2 }' output)
    [[ $(code_of "$child") != "$before" ]]
    detach
    wait_until code_is "$child" "$before"
    assert_target_is_well
}

@test "the patches of a killed aeprof are harmless, and the next run removes them" {
    local before

    start_target "$WORKLOADS/vigilant" mixed
    before=$(code_of "$target")
    attach --patch --func 'vigilant_*'
    kill -KILL "$profiler"
    wait "$profiler" || true
    [[ $(code_of "$target") != "$before" ]]
    profile --patch --func vigilant_mix -d 0.1 -p "$target"
    assert_json 'operation("vigilant_mix").count' '.kind == "exact" and .value > 0'
    wait_until code_is "$target" "$before"
    assert_target_is_well
}

@test "a process that is patched already falls back to uprobes" {
    start_target "$WORKLOADS/vigilant" mixed
    attach --patch --func vigilant_mix
    "$AEPROF" --patch --func vigilant_mix -d 0.1 -p "$target" >second 3>&-
    grep 'another aeprof' second
    detach
    assert_target_is_well
}

@test "a process with a seccomp filter falls back to uprobes" {
    start_target "$WORKLOADS/confined" "$WORKLOADS/vigilant" epoll
    profile --patch --func vigilant_mix -d 0.1 -p "$target"
    grep seccomp stdout
    assert_target_is_well
}

@test "a process under a debugger falls back to uprobes" {
    in_background strace -o /dev/null "$WORKLOADS/vigilant" epoll >output
    wait_until grep -q ready output
    target=$(pgrep -P "$!")
    profile --patch --func vigilant_mix -d 0.1 -p "$target"
    kill -TERM "$target"
    wait "$!"
    grep debugger stdout
}

@test "rounds of attaching, some of them killed, do no harm" {
    "$E2E/../soak.sh" 20 3>&-
}
