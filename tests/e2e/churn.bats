#!/usr/bin/env bats
# Threads, processes and program files that come and go leave their names, and nothing else.

load helpers

holds_no_program() {
    [[ -z $(find "/proc/$1/fd" -lname '*/fresh-*' 2>/dev/null) ]] && ! grep -q /fresh- "/proc/$1/maps"
}

@test "exited threads are merged by name, and their samples stay" {
    profile -- "$WORKLOADS/churn" threads 1000
    assert_json .threads 'any(.tid == 0 and .name == "churn") and length < 700'
    assert_json . '([.threads[].samples] | add) == .samples.kept'
    assert_samples 50 ';churn_spin(;|$)'
}

@test "deleted programs are closed during the run, and keep their names" {
    local profiler

    # shellcheck disable=SC2016 # the inner shell expands it
    in_background "$AEPROF" --json profile.json --folded profile.folded -- sh -c \
        '"$0" programs 400 && touch ran && until [ -e checked ]; do sleep 0.1; done' \
        "$WORKLOADS/churn" >stdout
    profiler=$!
    wait_until test -e ran
    wait_until holds_no_program "$profiler"
    touch checked
    wait "$profiler"
    assert_samples 10 churn_inlined
    assert_samples 99 ';_start;.*;main;churn_spin;churn_inlined_\[i\]' churn_inlined
}
