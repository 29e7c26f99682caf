#!/usr/bin/env bats
# Counts follow a program wherever it goes, and probes never change what it computes.

load helpers

# Too many calls for uprobes within the budget, so the exact count must come from hot counters.
HOT=$(scaled 3000000)
FEW=2000

# assert_followed FUNCTION MODE
assert_followed() {
    profile --func "$1" -- "$WORKLOADS/follow" "$2" "$HOT"
    assert_count "$1" "$(printed calls)"
    profile --func "$1" --exact --no-patch -- "$WORKLOADS/follow" "$2" "$FEW"
    assert_count "$1" "$(printed calls)"
}

# assert_exit_is_harmless MODE
assert_exit_is_harmless() {
    local command=("$WORKLOADS/exits" "$1" 5000) expected

    expected=$("${command[@]}" | grep '^result ')
    profile --func probed -- "${command[@]}"
    grep -x "$expected" stdout
    assert_count probed 5000
    profile --func probed --exact --no-patch -- "${command[@]}"
    grep -x "$expected" stdout
    assert_count probed 5000
}

@test "calls are counted in threads that come and go" {
    assert_followed counted_call threads
}

# bats test_tags=vm
@test "calls are counted once across fork" {
    assert_followed counted_call fork
}

@test "calls are counted across vfork" {
    assert_followed counted_call vfork
}

@test "calls are counted across posix_spawn" {
    assert_followed counted_call spawn
}

# bats test_tags=vm
@test "calls are counted before and after exec" {
    assert_followed counted_call exec
}

@test "calls are counted in a library that is loaded, unloaded and loaded again" {
    assert_followed plugin_call dlopen
}

@test "actors are counted behind a shell wrapper" {
    profile -- sh -c '"$@"; true' sh "$WORKLOADS/actors-gcc-O2" --truth truth mix
    assert_truth exact
}

@test "two runs of one program by a shell are added up" {
    profile --func counted_call -- sh -c '"$@" && "$@"' sh "$WORKLOADS/follow" alone "$HOT"
    assert_count counted_call $((2 * HOT))
}

@test "another process that runs the same file is not counted" {
    in_background "$WORKLOADS/follow" alone 1000000000000
    profile --func counted_call --exact --no-patch -- "$WORKLOADS/follow" alone "$FEW"
    assert_count counted_call "$FEW"
}

@test "a child's samples are named" {
    profile -- sh -c '"$@"; true' sh "$WORKLOADS/stacks" inlined 300
    assert_samples 90 ';main;holds_inlined;.*;spin'
}

@test "longjmp through a probed function leaves the result unchanged" {
    assert_exit_is_harmless longjmp
}

@test "C++ exceptions through a probed function leave the result unchanged" {
    assert_exit_is_harmless exception
}

@test "coroutines that switch inside a probed function leave the result unchanged" {
    assert_exit_is_harmless coroutine
}

@test "too few descriptors are refused before the command starts" {
    run timeout -s KILL 10 prlimit --nofile=36 "$AEPROF" -- touch started
    [ "$status" -eq 125 ]
    [[ $output == *"ulimit -Hn"* ]]
    [ ! -e started ]
}
