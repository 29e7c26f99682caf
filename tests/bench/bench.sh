#!/bin/bash
# Measures aeprof's slowdown, accuracy and start-up time. `make bench` runs it; docs/testing.md
# explains the method. Each argument is one program: [NAME=VALUE,...]PATH[,ARGUMENT...][:PEER_PATH]
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

readonly AEPROF=$BUILD/aeprof WORKLOADS=$BUILD/tests/workloads
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

die() {
    echo "bench: $*" >&2
    exit 1
}

# Runs a command, with its output in $scratch/output, and prints the seconds that it took.
timed() {
    local start=$EPOCHREALTIME

    "$@" >"$scratch/output" 2>"$scratch/errors" || die "$* failed: $(cat "$scratch/errors")"
    calculate "$EPOCHREALTIME - $start"
}

calculate() {
    awk "BEGIN { printf \"%.9g\n\", ($1) }"
}

# Prints the median, the least and the greatest of the numbers on standard input.
spread() {
    sort -g | awk '{ value[NR] = $1 }
        END { print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2, value[1], value[NR] }'
}

# show LABEL FORMAT: one line for the numbers on standard input.
show() {
    spread | awk -v label="$1" -v format="  %-26s $2  ($2 to $2)\n" \
        '{ printf format, label, $1, $2, $3 }'
}

# The number after a label in the program's own output, which comes before aeprof's report.
printed() {
    awk -v label="$1" '/^=== aeprof/ { exit } $1 == label { print $2; exit }' "$scratch/output"
}

has_three_digits() {
    [[ ${1//./} =~ ^0*[1-9][0-9]{2} ]]
}

# Chooses what to compare, from the output of an unprofiled run.
choose_metric() {
    if has_three_digits "$(printed ns/msg:)"; then
        echo ns/msg
    elif has_three_digits "$(printed Throughput:)"; then
        echo throughput
    else
        echo "wall time"
    fi
}

# Sets `environment`, `program`, `arguments` and `peer`.
parse_program() {
    peer=
    [[ $1 != *:* ]] || peer=${1##*:}
    IFS=, read -r -a arguments <<<"${1%:*}"
    environment=()
    while [[ ${arguments[0]} =~ ^[A-Za-z_][A-Za-z_0-9]*= ]]; do
        environment+=("${arguments[0]}")
        arguments=("${arguments[@]:1}")
    done
    program=${arguments[0]}
    arguments=("${arguments[@]:1}")
    [[ -x $program && -x ${peer:-$program} ]] || die "$1 names a file that is not a program"
}

# Ends with the program, not with aeprof, whose report takes time that is not the program's.
run_attached() {
    local start=$EPOCHREALTIME target profiler

    env "${environment[@]}" "$program" "${arguments[@]}" >"$scratch/output" &
    target=$!
    until [[ /proc/$target/exe -ef $program || ! -e /proc/$target/exe ]]; do :; done
    "$AEPROF" --quiet -p "$target" >/dev/null 2>"$scratch/errors" &
    profiler=$!
    wait "$target" || die "$program failed with aeprof attached"
    calculate "$EPOCHREALTIME - $start"
    wait "$profiler" || die "aeprof -p failed: $(cat "$scratch/errors")"
}

# Runs the program in one way and prints the wall time.
run_program() {
    case $1 in
    alone | again) timed env "${environment[@]}" "$program" "${arguments[@]}" ;;
    peer) timed env "${environment[@]}" "$peer" "${arguments[@]}" ;;
    launched) timed env "${environment[@]}" "$AEPROF" --quiet -- "$program" "${arguments[@]}" ;;
    attached) run_attached ;;
    esac
}

# cost_of WAY METRIC: runs the program and prints a number that grows with its time.
cost_of() {
    local seconds

    seconds=$(run_program "$1")
    case $2/$1 in
    ns/msg/*) calculate "$(printed ns/msg:)" ;;
    throughput/*) calculate "1 / $(printed Throughput:)" ;;
    */launched) calculate "$seconds - $start_up" ;;
    *) echo "$seconds" ;;
    esac
}

measure_slowdown() {
    local ways=(alone again launched attached) seconds metric round i way

    parse_program "$1"
    [[ -z $peer ]] || ways+=(peer)
    seconds=$(run_program alone)
    metric=$(choose_metric)
    printf '%s (%.1f s a run, by its %s)\n' "${program##*/} ${arguments[*]}" "$seconds" "$metric"
    rm -f "$scratch"/cost.*
    for ((round = 0; round < ROUNDS; round++)); do
        # The order turns, so that no way always follows the same other.
        for i in "${!ways[@]}"; do
            way=${ways[(i + round) % ${#ways[@]}]}
            cost_of "$way" "$metric" >>"$scratch/cost.$way"
        done
    done
    for way in "${ways[@]:1}"; do
        paste "$scratch/cost.$way" "$scratch/cost.alone" | awk '{ print 100 * ($1 / $2 - 1) }' |
            show "${way/again/unprofiled again (noise)}" '%+7.1f%%'
    done
}

slowdown() {
    local actors=$WORKLOADS/actors-gcc-O2 each

    (($#)) || set -- "$actors,--messages,50000000,ping-pong" "$actors,--messages,80000000,ring" \
        "$actors,--messages,40000000,mix"
    start_up=$(for _ in 1 2 3; do timed "$AEPROF" --quiet -- /bin/true; done | spread)
    start_up=${start_up%% *}
    printf "Slowdown against an unprofiled run of the same round. Where wall time is compared,\n"
    printf "aeprof's fixed start-up (%.3f s) is taken off the launched runs.\n" "$start_up"
    for each; do
        measure_slowdown "$each"
    done
}

# Prints by how many percent avg_cycles misses the true cost of cost_$1.
cycles_error() {
    timed "$AEPROF" --quiet --func "cost_$1" --json "$scratch/profile.json" \
        -- "$WORKLOADS/costs" "$1" $((2000000000 / $1)) >/dev/null
    jq --exit-status --arg name "cost_$1" --argjson truth "$(printed cycles)" \
        '.operations[] | select(.name == $name) | 100 * (.avg_cycles.value / $truth - 1)' \
        "$scratch/profile.json" || die "aeprof gave no avg_cycles for cost_$1"
}

accuracy() {
    local cost round

    echo "Error of avg_cycles for functions of known cost"
    for cost in 50 250 2000 200000; do
        for ((round = 0; round < ROUNDS; round++)); do
            cycles_error "$cost"
        done >"$scratch/errors.$cost"
        show "about $cost cycles" '%+7.1f%%' <"$scratch/errors.$cost"
    done
}

# Attaches with the defaults to the service, with these arguments. For four counts, prints the
# method, by how many percent it misses the truth, and whether its interval holds the truth.
estimate_counts() {
    local target profiler

    "$WORKLOADS/actors-gcc-O2" --wait --truth "$scratch/truth" --seconds "${SERVICE_SECONDS:-30}" \
        "$@" service >"$scratch/output" &
    target=$!
    until grep -qs ready "$scratch/output"; do sleep 0.01; done
    "$AEPROF" --json "$scratch/profile.json" -p "$target" >/dev/null 2>"$scratch/errors" &
    profiler=$!
    until grep -qs attached "$scratch/errors"; do sleep 0.01; done
    kill -USR1 "$target"
    until grep -q 'done' "$scratch/output"; do sleep 0.1; done
    kill -TERM "$profiler"
    wait "$profiler" || die "aeprof -p failed: $(cat "$scratch/errors")"
    kill -USR2 "$target"
    wait "$target" || die "the service failed with aeprof attached"
    jq --raw-output --rawfile truth "$scratch/truth" '
        .operations[] | .name as $name | .count + {method: .count_methods[0]}
        | ($truth | capture("all \($name) (?<n>[0-9]+)").n | tonumber) as $n
        | select($name | IN("actor_step", "mailbox_send", "mailbox_receive", "queue_enqueue"))
        | if .kind == "exact" then "exact \(100 * (.value / $n - 1)) \(.value == $n)"
        elif .kind == "estimate"
        then "\(.method | sub(" "; "_")) \(100 * (.value / $n - 1)) \(.low <= $n and $n <= .high)"
        else "withheld 0 true" end' "$scratch/profile.json"
    rm "$scratch/output" "$scratch/errors"
}

estimates() {
    local load round

    echo "Counts of steps, sends, receives and enqueues when attached to a service with the defaults"
    for load in ${LOADS:-poisson:1000 poisson:50000 poisson:500000 tick:50000}; do
        echo "${load%:*} arrivals, ${load#*:} a second"
        for ((round = 0; round < ROUNDS; round++)); do
            estimate_counts "--${load%:*}" --rate "${load#*:}"
        done | awk '{ n[$1]++; held[$1] += $3 == "true"; error = $2 < 0 ? -$2 : $2
                if (error > worst[$1]) worst[$1] = error }
            END { for (kind in n) printf "  %-18s %3d figures, worst error %.1f%%, %d hold the truth\n",
                kind, n[kind], worst[kind], held[kind] }'
    done
}

start_up_time() {
    local round

    command -v perf >/dev/null || die "perf is missing; run scripts/install-deps.sh --bench"
    echo "Time to profile /bin/true"
    for ((round = 0; round < ROUNDS; round++)); do
        timed "$AEPROF" --quiet -- /bin/true >>"$scratch/time.aeprof"
        timed perf record --output "$scratch/perf.data" -- /bin/true >>"$scratch/time.perf"
    done
    show aeprof '%6.3f s' <"$scratch/time.aeprof"
    show "perf record" '%6.3f s' <"$scratch/time.perf"
}

# shellcheck source=footprint.sh
source "$(dirname "$0")/footprint.sh"

[[ $ROUNDS =~ ^[1-9][0-9]*$ ]] || die "ROUNDS must be a number from 1 up"
echo "Median (least to greatest) of $ROUNDS rounds; Linux $(uname -r), $(nproc) CPUs"
for part in $PARTS; do
    echo
    case $part in
    slowdown) slowdown "$@" ;;
    accuracy) accuracy ;;
    estimates) estimates ;;
    start-up) start_up_time ;;
    table) "$(dirname "$0")/table.sh" ;;
    off-cpu) "$(dirname "$0")/off_cpu.sh" ;;
    real-programs) "$(dirname "$0")/real_programs.sh" ;;
    tree) "$(dirname "$0")/tree.sh" ;;
    diff) "$(dirname "$0")/diff.sh" ;;
    recording) "$(dirname "$0")/recording.sh" ;;
    header) "$(dirname "$0")/header.sh" ;;
    pictures) "$(dirname "$0")/pictures.sh" "$@" ;;
    peer) beside_perf ;;
    debug-info) big_debug_info ;;
    long-run) long_runs ;;
    replay) "$BUILD/tests/bench/replay" ;;
    *) die "there is no part $part; docs/testing.md lists them" ;;
    esac
done
