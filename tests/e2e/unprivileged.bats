#!/usr/bin/env bats
# aeprof without root, as the user nobody.
# shellcheck disable=SC2016,SC2154 # inner shells expand these; obedient.bash sets the variables

load helpers
load obedient

NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)

# That user may not reach the build, or the folders of bats.
setup_file() {
    PUBLIC=$(mktemp -d /var/tmp/aeprof-test.XXXXXX)
    export PUBLIC
    chmod 755 "$PUBLIC"
    cp "$AEPROF" "$WORKLOADS"/{obedient,follow,libplugin.so,actors-gcc-O2} "$PUBLIC"
}

teardown_file() {
    rm -r "$PUBLIC"
}

setup() {
    cd "$(mktemp -d "$PUBLIC/XXXXXX")" || return
    chown 65534 .
    # Debian's and Ubuntu's kernels forbid it by default. There, all that is left is the cure.
    if (($(</proc/sys/kernel/perf_event_paranoid) > 2)); then
        run "${NOBODY[@]}" ../aeprof -- true
        if ((status != 0)); then
            [[ $status == 125 && ${#lines[@]} == 1 && $output == *perf_event_paranoid=2* ]]
            skip 'kernel.perf_event_paranoid is above 2'
        fi
    fi
}

# launch ARGUMENT...: as `profile`.
launch() {
    "${NOBODY[@]}" ../aeprof --json profile.json --csv profile.csv --folded profile.folded "$@" \
        >stdout 3>&-
}

# bats test_tags=vm
@test "a launched actor program is counted exactly" {
    launch -- ../actors-gcc-O2 --truth truth mix
    assert_truth exact
    grep -q '^[0-9]*,mailbox_send,[1-9]' profile.csv
    grep -q 'leave out time in the kernel' stdout
}

@test "threads and children have whole stacks, and the time is the true CPU time" {
    launch --func obedient_call -- ../obedient <<<$'work\nthread\nfork\nexec\nwork'
    assert_count obedient_call 4000
    assert_samples 97 '^(obedient|exe).*(_start|clone|libc).*;make_calls;obedient_call'
    assert_near 'operation("obedient_call").total_cycles' \
        "($(printed ns) * $(query .cycles_per_ns))" 15
}

@test "exec, spawn and dlopen are followed" {
    launch --func counted_call -- sh -c '../follow spawn 1000; ../follow vfork 1000'
    assert_count counted_call "$(printed calls)"
    launch --func plugin_call -- ../follow dlopen 1000
    assert_count plugin_call "$(printed calls)"
}

@test "it fits the least limit on locked memory" {
    ulimit -l 0
    launch --func obedient_call -- ../obedient <<<$'work\nthread'
    assert_count obedient_call 2000
    assert_samples 90 ';make_calls;obedient_call'
}

@test "stacks that are too deep to copy are counted as cut" {
    launch -- ../obedient <<<deep
    assert_json .samples '.cut >= 0.9 * .kept and .kept >= 100'
}

@test "stacks get past an array that was never touched" {
    launch -- ../obedient <<<$'sparse\nsparse\nsparse'
    assert_samples 75 '_start;.*;work_sparse;work;' work_sparse
}

@test "samples that find no room are counted as lost, and the time stays true" {
    start_target a "${NOBODY[@]}" ../obedient
    start_profiler "${NOBODY[@]}" ../aeprof --func obedient_call -p "$target"
    kill -STOP "$profiler"
    order a work work
    kill -CONT "$profiler"
    detach
    cp a.output stdout
    assert_json .samples '.lost > 0'
    assert_near 'operation("obedient_call").total_cycles' \
        "($(printed ns) * $(query .cycles_per_ns))" 15
}

@test "without hot counters a count is absent, with the cure" {
    launch --no-patch --func obedient_call -- ../obedient <<<work
    assert_json 'operation("obedient_call").count' '.kind == "absent" and (.why | test("sudo"))'
    assert_whole_stacks
}

@test "-p gives stacks, and counts with --patch, run after run" {
    start_target a "${NOBODY[@]}" ../obedient
    start_profiler "${NOBODY[@]}" ../aeprof --func obedient_call -p "$target"
    order a work
    detach
    assert_whole_stacks
    assert_json 'operation("obedient_call").count' '.kind == "absent" and (.why | test("--patch"))'
    for _ in 1 2; do
        start_profiler "${NOBODY[@]}" ../aeprof --patch --func obedient_call -p "$target"
        order a thread fork
        detach
        # Yama lets a user trace only descendants.
        if grep -qs '[1-3]' /proc/sys/kernel/yama/ptrace_scope; then
            assert_never_wrong obedient_call 2000
        else
            assert_count obedient_call 2000
        fi
        assert_samples 90 ';make_calls;obedient_call'
    done
}

@test "what needs root is refused in one line, with the cure" {
    start_target a
    run "${NOBODY[@]}" ../aeprof -p "$target"
    [[ $status == 125 && ${#lines[@]} == 1 && $output =~ root|sudo ]]
    run "${NOBODY[@]}" ../aeprof --exact -- true
    [[ $status == 125 && ${#lines[@]} == 1 && $output == *sudo* ]]
}

@test "a set-user-ID program keeps its user, as the command and as its child" {
    install -m 4755 -o 65533 "$(command -v id)" other-id
    launch -- ./other-id -u
    [[ $(head -1 stdout) == 65533 ]]
    grep 'other-id and its children are not profiled' stdout
    PATH=/nowhere:$PWD:$PATH launch -- sh -c 'other-id -u; env other-id -u; exec other-id -u'
    [[ $(head -3 stdout | sort -u) == 65533 ]]
    launch --no-patch -- sh -c './other-id -u; true'
    [[ $(head -1 stdout) == 65533 ]]
}

@test "a program keeps its file capabilities, also as the interpreter of a script" {
    cp "$(command -v cat)" capable
    setcap cap_wake_alarm+ep capable
    printf '#!%s /proc/self/status\n' "$PWD/capable" >script
    chmod 755 script
    launch -- ./capable /proc/self/status
    grep -E '^CapEff:\s+0*800000000$' stdout
    launch -- sh -c './script; true'
    grep -E '^CapEff:\s+0*800000000$' stdout
}

@test "root without BTF samples the kernel too, and says what it did without" {
    unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' sh "$AEPROF" \
        --json profile.json --folded profile.folded --func obedient_call -- \
        sh -c 'dd if=/dev/zero of=/dev/null bs=1M count=10000; ../obedient' <<<work >stdout 3>&-
    assert_count obedient_call 1000
    assert_json .notes 'any(test("BTF")) and all(test("leave out") | not)'
    (($(samples_matching '^dd;.*_\[k\]') > 20))
}
