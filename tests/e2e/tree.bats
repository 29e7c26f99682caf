#!/usr/bin/env bats
# The process tree holds every process of a command, with the kernel's own totals.
# shellcheck disable=SC2016 # the scripts expand their own variables

load helpers

NODES=.process_tree.nodes
MIB=1048576

# node COMMAND: a filter for the process with that command line.
node() {
    echo "first(${NODES}[] | select(.command == \"$1\"))"
}

# assert_kernel_total PERCENT: the child of the rusage workload, against what that printed.
assert_kernel_total() {
    assert_json "${NODES}[1].total" "(add / $(printed cpu_ns) - 1 | fabs) <= $1 / 100"
}

@test "each command and subshell stands under its parent, with its status" {
    profile -- bash -c '(sleep 0.2; exit 3); env A=1 sh -c "kill -9 \$\$"; true'
    assert_json "$NODES" 'map([.parent, .program, .subshell, .exit_code, .signal]) ==
        [[null, "bash", false, 0, null], [0, "bash", true, 3, null],
         [1, "sleep", false, 0, null], [0, "sh", false, null, 9]]'
    assert_json "${NODES}[3]" '.first_command == "env A=1 sh -c kill -9 $$"'
    assert_json "$NODES" '.[2].wall_ns >= 2e8 and .[1].start_ns <= .[2].start_ns and
        .[2].end_ns <= .[1].end_ns and .[1].end_ns <= .[3].start_ns'
    grep -E ' 0 +sleep 0.2$' stdout
}

@test "the CPU total is the kernel's, and the report folds siblings" {
    profile -- "$WORKLOADS/rusage" bash -c 'for i in {1..300}; do /bin/true; (:); done; "$@"; :' \
        bash "$WORKLOADS/follow" threads 1000000
    assert_kernel_total 0.2
    assert_json "$NODES" 'length == 603'
    grep -E ' true x 300$' stdout
    grep -E ' bash \(subshell\) x 300$' stdout
}

@test "past the limit, processes are folded and the totals stay exact" {
    profile -- "$WORKLOADS/rusage" "$WORKLOADS/brood" 21000
    assert_json "$NODES | [length, (map(.count) | add)]" '. == [20001, 21002]'
    assert_kernel_total 0.2
}

@test "a child's peak is its own, not that of the parent whose memory it had" {
    profile -- "$WORKLOADS/rusage" "$WORKLOADS/brood" 1 64
    assert_near "{kind: \"exact\", value: ${NODES}[1].peak_bytes}" "$(printed peak_bytes)" 2
    assert_json "${NODES}[1].peak_bytes" ". >= 64 * $MIB"
    assert_json "${NODES}[2].peak_bytes" '. == null'
    assert_json "$(node true).peak_bytes" ". < 16 * $MIB"
}

@test "an orphan stays under its parent, and one that outlives the command is shown as running" {
    mkfifo gate ready
    profile -- bash -c '(cat gate &); echo >gate; sh -c "echo >ready; exec sleep 30" >/dev/null &
        read -r <ready; echo "pid $!"; sleep 0.2; true'
    kill "$(printed pid)"
    assert_json "${NODES}[$(node 'cat gate').parent]" '.subshell'
    assert_json "${NODES}[] | select(.pid == $(printed pid))" \
        '.running == 1 and .exit_code == null and (.own | add) > 0 and .peak_bytes > 0'
}

@test "arguments are cut, and stay text" {
    profile -- bash -c '/bin/true "$(printf "\033[2J\n\377")"; /bin/true "$(printf %0999d 0)"
        /bin/echo "$(printf "\033[2J")" >/dev/null; :'
    assert_json "[${NODES}[] | select(.program == \"true\").command]" \
        '.[0] == "/bin/true \u001b[2J\n\ufffd" and (.[1] | length == 259 and endswith("0..."))'
    [[ $(<stdout) != *$'\033'* ]]
}

@test "without root, the command's own totals are there" {
    setpriv --bounding-set -all --inh-caps -all "$AEPROF" --json profile.json \
        -- "$WORKLOADS/rusage" "$WORKLOADS/brood" 1 64 >stdout
    assert_json "$NODES" "length == 1 and .[0].own == null and .[0].exit_code == 0 and
        (.[0].total | add) >= $(printed cpu_ns) and .[0].peak_bytes >= 64 * $MIB"
    grep 'the process tree needs root' stdout
}

@test "a program behind sh -c is counted exactly after many other commands" {
    profile --func counted_call -- bash -c '
        for i in {1..40}; do sh -c "\$RUN"; sh -c :; env true; sed -n p /dev/null; done
        for i in {1..20}; do RUN=$* sh -c "\$RUN"; done; env "$@"; :' \
        bash "$WORKLOADS/follow" alone 100000
    assert_count counted_call 2100000
}

@test "an exec with a bad pointer fails as it would without aeprof" {
    profile -- "$WORKLOADS/brood" 0
}
