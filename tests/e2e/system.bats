#!/usr/bin/env bats
# -a, always in a PID namespace of the test's own, or in the guest.
# shellcheck disable=SC2016,SC2317 # the functions run in another shell, and $ is jq's

load helpers

export EVENTS=$WORKLOADS/events ACTORS=$WORKLOADS/actors-gcc-O2

# attach_all OPTION...: sets `profiler`.
attach_all() {
    in_background "$AEPROF" -a --json profile.json --folded profile.folded "$@" >stdout 2>progress
    profiler=$!
    wait_until grep -q attached progress
}

detach() {
    kill -TERM "$profiler"
    wait "$profiler"
}

# isolated FUNCTION: runs it as the first process of a new PID namespace.
isolated() {
    unshare --pid --fork --kill-child --mount-proc bash -e -c \
        'source "$0/helpers.bash"; eval "$1"; "$2"' "$E2E" "$(declare -f attach_all detach "$1")" \
        "$1" 3>&-
}

# assert_steps PROCESS TRUTH_FILE
assert_steps() {
    assert_json "[.process_operations[] | select(.process == \"$1\" and .name == \"actor_step\")]" \
        "map(.count) == [{kind: \"exact\",
            value: $(awk '$1 == "all" && $2 == "actor_step" { print $3 }' "$2")}]"
}

@test "processes old and new are told apart, and outsiders and aeprof leave no trace" {
    inside() {
        in_background ./early spin 100000 worker
        attach_all --func spin_for
        ./late spin 300 worker >/dev/null
        detach
    }
    cp "$EVENTS" early && cp "$EVENTS" late && cp "$EVENTS" outsider
    in_background sh -c 'while ./outsider spin 5; do :; done' >/dev/null
    isolated inside
    (($(samples_matching '^early:worker[^;]*;.*spin_for') >= 50))
    assert_samples 90 '^late:worker[^;]*;[^[].*spin_for' '^late'
    assert_json '.processes[] | select(.name == "late").cpu_ns.value' '. > 200e6 and . < 450e6'
    assert_json '[.processes[].samples] | add' ". == $(samples_matching .)"
    assert_json '[.threads[] | .pid > 0 and (.process | test("aeprof") | not)]' all
    grep -q '=== By Process ===' stdout
    [[ $(cat profile.json profile.folded stdout) != *outsider* ]]
}

@test "processes of a few milliseconds get whole stacks, though their binary is deleted" {
    inside() {
        attach_all
        for _ in {1..60}; do
            ./brief spin 5 >/dev/null
        done
        rm brief
        detach
    }
    cp "$EVENTS" brief
    isolated inside
    assert_samples 95 '^brief[^;]*;_start;.*main;.*spin_for' 'spin_for|^brief[^;]*;\[cut\]'
}

@test "actor programs, old and new, each get their own counts" {
    inside() {
        local old new

        in_background ./old --wait --truth old.truth --rate 200 --seconds 0.5 service >old.out
        old=$!
        wait_until grep -q ready old.out
        attach_all "$OPTION"
        in_background ./new --wait --truth new.truth --rate 400 --seconds 0.5 service >new.out
        new=$!
        wait_until grep -q ready new.out
        # A save reads all that has happened, so the new program is covered by then.
        kill -USR1 "$profiler"
        wait_until grep -q saved progress
        kill -USR1 "$old" "$new"
        wait_until grep -q 'done' old.out
        wait_until grep -q 'done' new.out
        kill -USR2 "$old"
        wait "$old"
        detach
        kill -USR2 "$new"
        wait "$new"
    }
    cp "$ACTORS" old && cp "$ACTORS" new
    for OPTION in --no-patch --patch; do
        OPTION=$OPTION isolated inside
        assert_steps old old.truth
        assert_steps new new.truth
        assert_json '[.process_operations[] | (.process == "new") == (.counted_from > 0)]' all
        grep -q '=== Operations by Process ===' stdout
        grep -q 'starts during the run' stdout
        rm old.out new.out profile.json progress
    done
}

@test "with a command, that is counted from its start and the rest is sampled too" {
    inside() {
        in_background ./other spin 100000
        profile -a -- sh -c './app --messages 100000 --truth truth ping-pong; sleep 0.2'
        "$AEPROF" -a -q -- sh -c 'exit 7' >/dev/null || (($? == 7))
    }
    cp "$ACTORS" app && cp "$EVENTS" other
    isolated inside
    assert_truth exact actor_step
    (($(samples_matching '^other;_start;.*spin_for') >= 20))
}

@test "samples are grouped by cgroup" {
    inside() {
        attach_all
        sh -c 'echo 0 >"$GROUP/cgroup.procs" && exec "$EVENTS" spin 200' >/dev/null
        "$EVENTS" spin 100 >/dev/null
        detach
    }
    GROUP=$(findmnt -n -f -t cgroup2 -o TARGET)/aeprof-system-$$
    mkdir "$GROUP"
    GROUP=$GROUP isolated inside || true
    wait_until rmdir "$GROUP"
    assert_json ".cgroups[] | select(.cgroup == \"/aeprof-system-$$\").cpu_ns.value" \
        '. > 130e6 and . < 320e6'
    grep -q '=== By Cgroup ===' stdout
}

# Only the guest is ours to sample whole. Switches, unlike ticks, are sure to meet kernel threads.
# bats test_tags=vm
@test "kernel threads are sampled where the namespace sees them, and only there" {
    inside() {
        profile -a --event context-switches/period=1/ -- "$EVENTS" switches 500
    }
    if ((SLOWNESS > 1)) && [[ $(findmnt -n -o FSTYPE /) == virtiofs ]]; then
        inside
        (($(samples_matching '^[^;]*;ret_from_fork[^;]*;.*kthread_') > 0))
    else
        isolated inside
        assert_json '[.processes[].name]' 'unique - ["bash", "events"] == []'
    fi
    (($(samples_matching ';take_naps;') >= 100))
}

@test "descriptors do not grow with the number of processes" {
    inside() {
        in_background "$EVENTS" crowd 1000 >output
        wait_until grep -q ready output
        attach_all
        sleep 0.3
        (($(find "/proc/$profiler/fd" -mindepth 1 | wc -l) < 100 + 4 * $(nproc --all)))
        detach
    }
    isolated inside
}

@test "-a is refused together with another target" {
    run "$AEPROF" -a -p "$$"
    # shellcheck disable=SC2154
    [[ $status == 125 && $output == *'cannot be combined'* ]]
}
