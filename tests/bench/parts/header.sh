#!/bin/bash
# What the modes of aeprof/profile.h cost a ping-pong, and what they report for a region of known
# length.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

readonly TRIPS=5000000 MODES=(NO_MACROS AEPROF_MARKS AETHER_PROFILE)

note_cycles() {
    quietly "./$1" ping-pong "$TRIPS"
    printed cycles >>"$1.cycles"
}

for mode in "${MODES[@]}"; do
    gcc -O2 -s "-D$mode" -I "$ROOT/include" -pthread -o "$mode" "$ROOT"/tests/workloads/marked/*.c
done
in_turns note_cycles "${MODES[@]}"
echo "Cycles for a round trip of two sends, receives and steps"
for mode in "${MODES[@]}"; do
    show "$mode" %6.2f <"$mode.cycles"
done

echo "Cycles of a region, and of an empty one"
./AETHER_PROFILE cost 300000 | awk '$1 == "cycles" { printf "  %-26s %6.0f\n", "by the program", $2 }'
cp own.csv AETHER_PROFILE.csv
"$AEPROF" --quiet --csv AEPROF_MARKS.csv -- ./AEPROF_MARKS cost 300000 >/dev/null
for mode in AETHER_PROFILE AEPROF_MARKS; do
    awk -F, -v label="$mode" '{ count[$2] += $3; cycles[$2] += $4 } END {
        printf "  %-26s %6.0f %6.1f\n", label, cycles["region:work"] / count["region:work"],
            cycles["region:nothing"] / count["region:nothing"] }' "$mode.csv"
done
