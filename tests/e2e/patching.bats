#!/usr/bin/env bats
# Hot counters and hooks leave a launched program as it was, whatever happens to aeprof.
# shellcheck disable=SC2016 # the inner shells expand these

bats_require_minimum_version 1.5.0
load helpers

HOT=$(scaled 2000000)

# Starts a shell under aeprof that waits at a gate, then runs programs that exec and dlopen.
start_gated() {
    mkfifo gate
    in_background "$AEPROF" -q --func '*_call' --json profile.json -- sh -c \
        'echo >ready; read -r _ <gate; "$1" exec 1000 && "$1" dlopen 1000 && echo >finished' \
        sh "$WORKLOADS/follow" >stdout
    wait_until test -e ready
}

# bats test_tags=vm
@test "a counter keeps the flags, the registers and the red zone" {
    profile --func 'awkward_*' -- "$WORKLOADS/awkward" "$HOT"
    for name in state relative loop short; do
        assert_count "awkward_$name" "$HOT"
    done
    assert_count awkward_joined 1
}

@test "a program works with every function of its C library patched" {
    seq 50000 >numbers
    profile --func '*' -- sort --reverse --output sorted numbers
    sort --reverse numbers | cmp - sorted
    assert_json '[.operations[] | select(.count.value > 0)] | length' '. > 20'
}

@test "counts are exact without rseq, with threads moving" {
    GLIBC_TUNABLES=glibc.pthread.rseq=0 profile -- "$WORKLOADS/actors-gcc-O2" --move --truth truth mix
    assert_truth exact
}

@test "a launched program is not traced, and inherits what it would without aeprof" {
    local show='grep -E "^(TracerPid|SigIgn|Umask|NoNewPrivs)" /proc/$$/status; ls /proc/$$/fd
        grep SigBlk /proc/self/status; ulimit -n; env | grep -v ^_= | sort'

    sh -c "$show" >alone 3>&-
    "$AEPROF" -q --json profile.json -- sh -c "exec >profiled; $show" >stdout 3>&-
    diff alone profiled
}

@test "a limit on file size ends neither aeprof nor its counters nor its BPF programs" {
    local limited=(bash -c 'ulimit -f "$0" && exec "$@"')

    "${limited[@]}" 200000 "$AEPROF" -q --json profile.json --func 'awkward_*' -- \
        "$WORKLOADS/awkward" "$HOT" >stdout 3>&-
    assert_count awkward_loop "$HOT"
    run -125 "${limited[@]}" 4 "$AEPROF" -- true
    [[ $output == *"File too large; try --no-patch"* ]]
    run -0 "${limited[@]}" 4 "$AEPROF" --no-patch --off-cpu -- true
}

@test "the command goes on when aeprof is killed" {
    start_gated
    kill -KILL "$!"
    echo >gate
    wait_until test -e finished
}

@test "the command goes on while aeprof is stopped, and its unseen calls are not passed off as exact" {
    start_gated
    kill -STOP "$!"
    echo >gate
    wait_until test -e finished
    kill -CONT "$!"
    wait "$!"
    assert_json 'operation("counted_call").count' '.kind != "exact"'
}

@test "a program with a seccomp filter is counted with uprobes instead" {
    profile --func counted_call -- "$WORKLOADS/confined" "$WORKLOADS/follow" fork 100
    assert_count counted_call "$(printed calls)"
    grep seccomp stdout
}

@test "a program in its own PID namespace is followed" {
    profile --func counted_call -- unshare --pid --fork sh -c '"$@"; true' sh \
        "$WORKLOADS/follow" spawn "$HOT"
    assert_count counted_call "$(printed calls)"
}

@test "a failed exec leaves the caller untraced" {
    touch not-a-program
    profile -- bash -c 'shopt -s execfail; exec ./not-a-program; grep TracerPid /proc/$$/status; :'
    grep -E '^TracerPid:\s+0$' stdout
}

@test "LeakSanitizer, which traces its own process, still works" {
    gcc -fsanitize=address -O2 -g -D_GNU_SOURCE -o sanitized "$E2E/../workloads/follow.c"
    profile --func counted_call -- ./sanitized threads 1000
    assert_count counted_call "$(printed calls)"
}
