# shellcheck shell=bash
# What the end-to-end tests share. Each test runs in a temporary folder of its own.

E2E=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
BUILD=${BUILD:-$E2E/../../build}
AEPROF=${AEPROF:-$BUILD/aeprof}
WORKLOADS=$BUILD/tests/workloads
export AEPROF WORKLOADS
unset DEBUGINFOD_URLS # some distributions set it, and no test may depend on the network

# How many times slower than a real one the machine is. `make test-vm` sets it.
SLOWNESS=${SLOWNESS:-1}

# scaled NUMBER: an amount of work that takes about as long here as NUMBER does on a real machine.
scaled() {
    echo $(($1 / SLOWNESS))
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# Ends what a failed test left running.
teardown() {
    local pid

    for pid in $(jobs -p); do
        [[ " ${started[*]} " == *" $pid "* ]] || continue
        { kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true
    done
}

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

# in_background COMMAND...: leaves its ID in $!. It must not hold bats's own descriptor 3.
in_background() {
    "$@" 3>&- &
    started+=("$!")
}

# wait_until COMMAND...: for at most 30 seconds.
wait_until() {
    local deadline=$((SECONDS + 30))

    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*" || return
        sleep 0.02
    done
}

# profile ARGUMENT...: runs aeprof, which must succeed. Leaves profile.json, profile.csv,
# profile.folded, and `stdout` with the target's output and the report.
profile() {
    "$AEPROF" --json profile.json --csv profile.csv --folded profile.folded "$@" >stdout 3>&- ||
        fail "aeprof $* exited with status $?"
}

# traced STRACE_ARGUMENT...: a sanitized aeprof cannot look for leaks while it is traced.
traced() {
    LSAN_OPTIONS=detect_leaks=0 strace "$@"
}

# printed KEY: the sum of the numbers on the target's "KEY NUMBER" lines.
printed() {
    awk -v key="$1" '$1 == key && NF == 2 { sum += $2; seen = 1 }
        END { if (seen) printf "%.15g\n", sum; exit !seen }' stdout
}

# query FILTER [JQ_OPTION...]: runs jq on profile.json, with the definitions of profile.jq.
query() {
    jq -r -L "$E2E" "${@:2}" "include \"profile\"; $1" profile.json
}

# assert_json SUBJECT CONDITION: shows the subject if the condition on it is not true.
assert_json() {
    [[ $(query "$1 | $2") == true ]] || fail "expected $2 of $1, which is:" "$(query "$1" -c)"
}

# assert_count OPERATION COUNT: the count is exact and right.
assert_count() {
    assert_json "operation(\"$1\").count" ".kind == \"exact\" and .value == $2"
}

# assert_near SUBJECT TRUTH PERCENT: the figure has a value that close to the truth.
assert_near() {
    assert_json "$1" "(.kind | IN(\"exact\", \"estimate\")) and
        (.value / $2 - 1 | fabs) <= $3 / 100"
}

# assert_truth STANDARD [OPERATION_REGEX]: holds the totals against the file `truth` that the actor
# workload wrote. profile.jq explains the standards: exact, exact_or_withheld and honest.
assert_truth() {
    local faults

    # shellcheck disable=SC2016 # these are jq's variables
    faults=$(query 'faults($truth; $standard; $names)' --rawfile truth truth \
        --arg standard "$1" --arg names "^(${2:-.*})\$") || return
    [[ -z $faults ]] || fail "$faults"
}

# samples_matching REGEX: how many samples of profile.folded have a stack that matches.
samples_matching() {
    PATTERN=$1 awk '{ samples = $NF; sub(/ [0-9]+$/, "") }
        $0 ~ ENVIRON["PATTERN"] { sum += samples } END { print sum + 0 }' profile.folded
}

# assert_samples PERCENT REGEX [BASE_REGEX]: at least that share of the samples matches, of all
# or of those that match the base. A profile of a few samples proves nothing, and fails.
assert_samples() {
    local matching all

    matching=$(samples_matching "$2")
    all=$(samples_matching "${3:-.}")
    ((all >= 100 && matching * 100 >= all * $1)) ||
        fail "$matching of $all samples match $2; some that do not:" \
            "$(grep -Ev -- "$2" profile.folded | cut -c -300 | head)"
}
