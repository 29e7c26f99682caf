#!/bin/bash
# How much aeprof slows whole programs, launched and attached. Each argument is one program:
# [NAME=VALUE,...]PATH[,ARGUMENT...][:PEER_PATH]
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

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
    [[ $1 != *:* ]] || peer=$(users_path "${1##*:}")
    IFS=, read -r -a arguments <<<"${1%:*}"
    environment=()
    while [[ ${arguments[0]} =~ ^[A-Za-z_][A-Za-z_0-9]*= ]]; do
        environment+=("${arguments[0]}")
        arguments=("${arguments[@]:1}")
    done
    program=$(users_path "${arguments[0]}")
    arguments=("${arguments[@]:1}")
    [[ -x $program && -x ${peer:-$program} ]] || die "$1 names a file that is not a program"
}

# Ends with the program, not with aeprof, whose report takes time that is not the program's.
run_attached() {
    local start=$EPOCHREALTIME target profiler

    env "${environment[@]}" "$program" "${arguments[@]}" >output &
    target=$!
    until [[ /proc/$target/exe -ef $program || ! -e /proc/$target/exe ]]; do :; done
    "$AEPROF" --quiet -p "$target" >/dev/null 2>errors &
    profiler=$!
    wait "$target" || die "$program failed with aeprof attached"
    calculate "$EPOCHREALTIME - $start"
    wait "$profiler" || die "aeprof -p failed: $(cat errors)"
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

# Runs the program in one way, and notes a number that grows with its time.
note_cost() {
    local seconds

    seconds=$(run_program "$1")
    case $metric/$1 in
    ns/msg/*) calculate "$(printed ns/msg:)" ;;
    throughput/*) calculate "1 / $(printed Throughput:)" ;;
    */launched) calculate "$seconds - $start_up" ;;
    *) echo "$seconds" ;;
    esac >>"cost.$1"
}

measure() {
    local ways=(alone again launched attached) seconds metric way

    parse_program "$1"
    [[ -z $peer ]] || ways+=(peer)
    seconds=$(run_program alone)
    metric=$(choose_metric)
    printf '%s (%.1f s a run, by its %s)\n' "${program##*/} ${arguments[*]}" "$seconds" "$metric"
    rm -f cost.*
    in_turns note_cost "${ways[@]}"
    for way in "${ways[@]:1}"; do
        paste "cost.$way" cost.alone | awk '{ print 100 * ($1 / $2 - 1) }' |
            show "${way/again/unprofiled again (noise)}" '%+7.1f%%'
    done
}

actors=$WORKLOADS/actors-gcc-O2
(($#)) || set -- "$actors,--messages,50000000,ping-pong" "$actors,--messages,80000000,ring" \
    "$actors,--messages,40000000,mix"
start_up=$(each_round timed "$AEPROF" --quiet -- /bin/true | median)
printf "Slowdown against an unprofiled run of the same round. Where wall time is compared,\n"
printf "aeprof's fixed start-up (%.3f s) is taken off the launched runs.\n" "$start_up"
for each; do
    measure "$each"
done
