#!/bin/bash
# Runs the cmocka programs and .bats files that are named, and ends with "N passed, N failed".
# A test that is skipped, crashes, runs out of time or is never reached has failed.
# With TAGS, only the bats tests that have those tags run.
# With SANITIZED, each report that a sanitizer makes in any process counts as a failed test.
set -uo pipefail

export BATS_TEST_TIMEOUT=${BATS_TEST_TIMEOUT:-120}
export CMOCKA_MESSAGE_OUTPUT=TAP
readonly PROGRAM_TIMEOUT=120 BATS_FILE_TIMEOUT=600

passed=0
failed=0
failures=()
log=$(mktemp)
reports=$(mktemp -d)
trap 'rm -rf "$log" "$reports"' EXIT

if [[ ${SANITIZED:-} ]]; then
    # shellcheck source=sanitizers.bash
    source "$(dirname "$0")/sanitizers.bash"
    # Files, because the keeper has no standard error and a test may expect aeprof to fail.
    chmod 1777 "$reports"
    ASAN_OPTIONS+=:log_path=$reports/report
    UBSAN_OPTIONS+=:log_path=$reports/report
fi

# Prints how many tests passed and failed in the TAP output of a suite that exited with status $1.
tally() {
    awk -v status="$1" '
        /^1\.\.[0-9]+/ { planned += substr($1, 4) }
        /^ok [0-9]+/ && tolower($0) !~ /# skip/ { passed++ }
        /^(not )?ok [0-9]+/ { reported++ }
        END {
            failed = (planned > reported ? planned : reported) - passed
            if (failed == 0 && (status != 0 || passed == 0))
                failed = 1
            print passed + 0, failed
        }' "$log"
}

run_suite() {
    local suite=$1 command=("$PROGRAM_TIMEOUT" "$1") status good bad report

    [[ $suite == *.bats ]] &&
        command=("$BATS_FILE_TIMEOUT" bats --tap --timing --print-output-on-failure
            ${TAGS:+--filter-tags "$TAGS"} "$suite")
    echo "== $suite"
    # The log is a file, not a pipe, so that a process left behind cannot hold up the run.
    : >"$log"
    timeout --kill-after 10 "${command[@]}" </dev/null >>"$log" 2>&1 &
    running=$!
    tail --follow --lines +1 --sleep-interval 0.05 --pid "$running" "$log"
    wait "$running"
    status=$?
    read -r good bad < <(tally "$status")
    for report in "$reports"/*; do
        [[ -f $report ]] || continue
        cat "$report" && rm "$report"
        bad=$((bad + 1))
    done
    passed=$((passed + good))
    failed=$((failed + bad))
    ((bad == 0)) || failures+=("$suite: $bad failed, exit status $status")
}

# timeout puts a suite in a process group of its own, which Ctrl-C does not reach.
running=
trap 'kill "$running"; exit 130' INT TERM

for suite; do
    run_suite "$suite"
done
((failed == 0)) || printf '%s\n' "${failures[@]}"
echo "$passed passed, $failed failed"
((failed == 0 && passed > 0))
