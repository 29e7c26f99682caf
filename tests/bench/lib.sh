# shellcheck shell=bash disable=SC2034 # the parts use these variables
# What the parts of the benchmark share. A part that sources it runs in an empty folder of its own.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
SCRATCH=$(realpath "$(mktemp -d)")
readonly ROOT SCRATCH CALLER=$PWD
readonly AEPROF=$BUILD/aeprof WORKLOADS=$BUILD/tests/workloads BENCH=$BUILD/tests/bench

stop_jobs() {
    jobs -pr | xargs --no-run-if-empty kill 2>/dev/null || true
    wait
}

clean_up() {
    stop_jobs
    rm -rf "$SCRATCH"
}
trap clean_up EXIT
cd "$SCRATCH"

die() {
    echo "bench: $*" >&2
    exit 1
}

need() {
    command -v "$1" >/dev/null || die "$1 is missing; ${2:-run scripts/install-deps.sh --bench}"
}

# A path that the user gave, made absolute.
users_path() {
    (cd "$CALLER" && realpath --no-symlinks --canonicalize-missing "$1")
}

calculate() {
    awk "BEGIN { printf \"%.9g\n\", ($1) }"
}

# Runs a command, with its streams in the files `output` and `errors`.
quietly() {
    "$@" >output 2>errors || die "$* failed: $(cat errors)"
}

# The same, and prints the seconds that it took.
timed() {
    local start=$EPOCHREALTIME

    quietly "$@"
    calculate "$EPOCHREALTIME - $start"
}

# The number after a label in the program's own output, which comes before aeprof's report.
printed() {
    awk -v label="$1" '/^=== aeprof/ { exit } $1 == label { print $2; exit }' output
}

# in_background FOLDER COMMAND...: starts a job that takes its own jobs with it when it ends.
in_background() {
    (
        trap stop_jobs EXIT
        cd "$1"
        "${@:2}"
    ) &
}

# await PID COMMAND...: tries the command until it succeeds. Fails if the process ends first.
await() {
    until "${@:2}" &>/dev/null; do
        kill -0 "$1" 2>/dev/null || return
        sleep 0.005
    done
}

# each_round COMMAND...
each_round() {
    local round

    for ((round = 0; round < ROUNDS; round++)); do "$@"; done
}

# in_turns FUNCTION WAY...: calls the function with each way in each round. The order turns, and
# every other round runs backwards, so that no way always follows the same other.
in_turns() {
    local ways=("${@:2}") count=$(($# - 1)) round i

    for ((round = 0; round < ROUNDS; round++)); do
        for ((i = 0; i < count; i++)); do
            "$1" "${ways[(round + (round % 2 ? count - i : i)) % count]}"
        done
    done
}

# Prints the median, the least and the greatest of the numbers on standard input.
spread() {
    sort -g | awk '{ value[NR] = $1 }
        END { print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2, value[1], value[NR] }'
}

median() {
    spread | cut -d ' ' -f 1
}

# show LABEL FORMAT: one line for the numbers on standard input.
show() {
    spread | awk -v label="$1" -v format="  %-26s $2  ($2 to $2)\n" \
        '{ printf format, label, $1, $2, $3 }'
}

# Runs a profiler, and appends what all its processes used to the file `accounts`. $TARGET is the
# profiled program's file.
metered() {
    quietly "$BENCH/meter" accounts "${TARGET:-}" "$@"
}

# perf as it must be run to time functions with their callees, without frame pointers, at aeprof's
# rate. Build IDs and BPF events, of no use here, would cost it a second at the end.
readonly PERF_RECORD=(perf record --quiet --no-buildid --no-buildid-cache --no-bpf-event
    --event cpu-clock --freq 999 --call-graph dwarf --output perf.data)
