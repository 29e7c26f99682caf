#!/usr/bin/env bats
# aeprof doctor agrees with what runs really do.

load helpers

as_nobody() {
    setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/7 "$@" 7<"$AEPROF"
}

settings() {
    grep -s . /proc/sys/kernel/{perf_event_paranoid,kptr_restrict,yama/ptrace_scope} || true
}

# bats test_tags=vm
@test "as root, all that the other tests rely on is found, and nothing changes" {
    settings >before
    "$AEPROF" doctor >stdout
    for name in BTF BPF 'perf events' sampling uprobes 'ptrace of a child' \
        'ptrace of others' 'hot counters' rseq; do
        grep -E "^  ok +$name( |\$)" stdout
    done
    [[ $(grep -Ec '^(Launching|Attaching|--patch): +yes' stdout) == 3 ]]
    grep -F "perf_event_paranoid = $(cat /proc/sys/kernel/perf_event_paranoid)" stdout
    settings | diff before -
}

@test "without root, it gives the cure, and is right about launching" {
    local launches=0

    as_nobody -q -- true || launches=1
    run as_nobody doctor
    [[ $status == "$launches" ]]
    grep -A1 -E '^  NO +BPF' <<<"$output" | grep sudo
    grep -E '^  NO +uprobes' <<<"$output"
}

@test "a C library without rseq is noticed" {
    GLIBC_TUNABLES=glibc.pthread.rseq=0 "$AEPROF" doctor >stdout
    grep -A2 -E '^  NO +rseq' stdout | grep GLIBC_TUNABLES
}

@test "a debugger that holds the children is noticed" {
    traced -f -o /dev/null -e trace=none "$AEPROF" doctor >stdout
    grep -E '^  NO +ptrace of a child' stdout
    grep -E '^--patch: +no' stdout
}

@test "an argument is refused" {
    run "$AEPROF" doctor now
    [[ $status == 125 && $output == *"unexpected argument 'now'"* ]]
}
