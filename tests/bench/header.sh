#!/bin/bash
# What the modes of aeprof/profile.h cost a ping-pong, and what they report for a region of known
# length. `make bench PARTS=header` runs it.
set -euo pipefail
export LC_ALL=C

ROOT=$(cd "$(dirname "$0")/../.." && pwd)
readonly ROOT TRIPS=5000000 MODES=(NO_MACROS AEPROF_MARKS AETHER_PROFILE)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for mode in "${MODES[@]}"; do
    gcc -O2 -s "-D$mode" -I "$ROOT/include" -pthread -o "$mode" "$ROOT"/tests/workloads/marked/*.c
done
for ((round = 0; round < ROUNDS; round++)); do
    for mode in "${MODES[@]}"; do
        "./$mode" ping-pong "$TRIPS" | awk '$1 == "cycles" { print $2 }' >>"$mode.cycles"
    done
done
echo "Cycles for a round trip of two sends, receives and steps"
for mode in "${MODES[@]}"; do
    sort -g "$mode.cycles" | awk -v label="$mode" '{ value[NR] = $1 } END {
        printf "  %-26s %6.2f  (%.2f to %.2f)\n", label, value[int((NR + 1) / 2)], value[1], value[NR] }'
done

echo "Cycles of a region, and of an empty one"
./AETHER_PROFILE cost 300000 | awk '$1 == "cycles" { printf "  %-26s %6.0f\n", "by the program", $2 }'
cp own.csv AETHER_PROFILE.csv
"$BUILD/aeprof" --quiet --csv AEPROF_MARKS.csv -- ./AEPROF_MARKS cost 300000 >/dev/null
for mode in AETHER_PROFILE AEPROF_MARKS; do
    awk -F, -v label="$mode" '{ count[$2] += $3; cycles[$2] += $4 } END {
        printf "  %-26s %6.0f %6.1f\n", label, cycles["region:work"] / count["region:work"],
            cycles["region:nothing"] / count["region:nothing"] }' "$mode.csv"
done
