#!/usr/bin/env bats
# Uprobes leave quickly and leave nothing behind, even where the kernel is slow to close each one.
# bats file_tags=vm
# shellcheck disable=SC2154 # start_target sets `target`

load helpers
load attach
load process

# attach_piped OPTION...: sets `profiler` and `keeper`. The report goes through a pipe.
attach_piped() {
    : >progress
    mkfifo pipe
    in_background sh -c 'cat pipe >stdout; touch ended'
    in_background sh -c 'exec "$@" >pipe 2>progress' sh \
        "$AEPROF" --json profile.json -p "$target" "$@"
    profiler=$!
    wait_until grep -q attached progress
    keeper=$(pgrep -P "$profiler" -x uprobe-keeper)
}

start_actors() {
    start_target "$WORKLOADS/actors-gcc-O2" --wait "$@"
    before=$(code_of "$target")
}

has_ended() {
    ! grep -qs '^State:.[RSDT]' "/proc/$1"/task/*/status
}

@test "the report, and the end of its pipe, do not wait for the probes to be closed" {
    start_actors --messages 1000 --truth truth ping-pong
    attach_piped --exact
    kill -USR1 "$target"
    wait_until grep -q 'done' output
    [[ $(code_of "$target") != "$before" ]]
    [[ $(find "/proc/$keeper/fd" -lname "$PWD/*" -o -lname 'pipe:*') == '' ]]

    # A stopped keeper stands for a kernel that takes for ever.
    kill -STOP "$keeper"
    kill -TERM "$profiler"
    wait_until test -e ended || { kill -CONT "$keeper" && false; }
    kill -CONT "$keeper"
    wait "$profiler"
    assert_truth exact
    wait_until code_is "$target" "$before"
    wait_until has_ended "$keeper"
}

@test "a killed aeprof leaves no probe, no keeper and no name in tracefs" {
    start_actors ping-pong
    attach_piped
    kill -KILL "$profiler"
    wait_until code_is "$target" "$before"
    wait_until has_ended "$keeper"
    unshare --mount sh -c 'mount -t tracefs none /mnt && cat /mnt/uprobe_events' >names
    [[ $(grep -c "aeprof_uprobes/p$(printf %x "$keeper")t" names) == 0 ]]
}
