#!/bin/bash
# What --off-cpu costs two threads that pass a byte to and fro on one CPU, as a target and as a
# bystander. It prints nanoseconds for each context switch. `make bench PARTS=off-cpu` runs it.
set -euo pipefail
export LC_ALL=C

readonly TRIPS=100000 AEPROF=$BUILD/aeprof
readonly RALLY=("$BUILD/tests/workloads/waits" rally "$TRIPS" 0)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

per_switch() {
    awk -v switches=$((2 * TRIPS)) '/^(quick|slow)_return [0-9]+$/ { ns += $2 }
        END { print ns / switches }'
}

# beside OPTION...: runs the rally while aeprof profiles the reader of its output.
beside() {
    "$AEPROF" --quiet "$@" -- cat "$scratch/pipe" &
    "${RALLY[@]}" >"$scratch/pipe"
    wait $!
}

mkfifo "$scratch/pipe"
for ((round = 0; round < ROUNDS; round++)); do
    "${RALLY[@]}" | per_switch >>"$scratch/1 not profiled"
    "$AEPROF" --quiet -- "${RALLY[@]}" | per_switch >>"$scratch/2 target"
    "$AEPROF" --quiet --off-cpu -- "${RALLY[@]}" | per_switch >>"$scratch/3 target, --off-cpu"
    beside | per_switch >>"$scratch/4 bystander"
    beside --off-cpu | per_switch >>"$scratch/5 bystander, --off-cpu"
done
echo "Nanoseconds for each switch of a pipe ping-pong"
for file in "$scratch"/[1-5]*; do
    sort -g "$file" | awk -v label="${file##*/? }" '{ value[NR] = $1 } END {
        printf "  %-26s %6.0f  (%.0f to %.0f)\n", label, value[int((NR + 1) / 2)], value[1], value[NR] }'
done
