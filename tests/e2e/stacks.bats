#!/usr/bin/env bats
# Stacks of programs that have no frame pointers.

load helpers

# A stack is whole if it passes through the start of the program or of a thread. The dynamic
# loader, which runs before them, is too quick to matter.
WHOLE='^[^;]*;_start;|;(scheduler|mover)_thread(;|$)'

assert_actor_stacks_are_whole() {
    profile -- "$WORKLOADS/actors-$1" --messages "$2" mix
    assert_samples 99 "$WHOLE"
    assert_json .samples '.lost == 0 and (.cut + .broken) * 100 <= .kept'
}

@test "99% of stacks are whole without debug info" {
    assert_actor_stacks_are_whole plain 10000000
}

@test "99% of stacks are whole with clang and LTO" {
    assert_actor_stacks_are_whole clang-lto 10000000
}

@test "99% of stacks are whole in a static program" {
    assert_actor_stacks_are_whole static 10000000
}

@test "99% of stacks are whole through a shared library" {
    assert_actor_stacks_are_whole shared 10000000
}

@test "stacks are whole through libc, the PLT and the vDSO" {
    profile -- "$WORKLOADS/stacks" library 700
    assert_samples 99 '^[^;]*;_start;.*;main;sort_in_library(;|$)'
    assert_samples 30 ';sort_in_library;.+;compare(;|$)'
}

@test "a stack of 1,000 frames and 64 KB comes out whole" {
    profile -- "$WORKLOADS/stacks" deep 500
    assert_samples 95 ';descend;spin(;|$)'
    assert_samples 100 '^[^;]*;_start;.*;main;(descend;)+spin(;|$)' ';spin(;|$)'
    [ "$(awk '/;spin[; ]/ { print gsub(/;descend/, "") }' profile.folded | sort -u)" = 1000 ]
    assert_json .samples '.lost == 0 and .cut == 0'
}

@test "inlined frames are shown in order and marked" {
    profile -- "$WORKLOADS/stacks" inlined 500
    assert_samples 95 ';main;holds_inlined;inlined_outer_\[i\];inlined_inner_\[i\];spin;chain_\[i\]'
}

# bats test_tags=vm
@test "an inlined operation is a frame below its step" {
    profile -- "$WORKLOADS/actors-gcc-O2" --messages "$(scaled 20000000)" ping-pong
    grep -Eq ';aether_step_safe;P[io]ng_step;mailbox_receive_\[i\][; ]' profile.folded
}

@test "threads that share a name are told apart by their entry" {
    profile -- "$WORKLOADS/stacks" threads 300
    assert_samples 40 '^[^;]*first_entry[^;]*;.*;first_entry;spin'
    assert_samples 40 '^[^;]*second_entry[^;]*;.*;second_entry;spin'
}

@test "a program with no known operations gets stacks, and no figures of 0" {
    profile -- "$WORKLOADS/stacks" inlined 500
    assert_samples 95 ';main;.*;spin'
    assert_json . '.operations == [] and .summary.messages.kind == "absent"'
    [ "$(cat profile.csv)" = core,operation,count,total_cycles,avg_cycles ]
    [ "$(grep -c 'Avg Cycles' stdout)" -eq 0 ]
}

@test "the samples add up to the CPU time that the program used" {
    profile -- "$WORKLOADS/stacks" inlined 1000
    assert_json .samples '(.kept * .period_ns / 1e9 - 1 | fabs) < 0.15'
    [ "$(samples_matching .)" -eq "$(query .samples.kept)" ]
}

@test "a program that lives 50 ms gets named, whole stacks" {
    profile -- "$WORKLOADS/stacks" inlined 50
    [ "$(samples_matching '^[^;]*;_start;.*;main;.*;spin')" -ge 30 ]
}
