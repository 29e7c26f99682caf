#!/bin/bash
# Times the pictures of a million samples in 50,000 stacks. `make bench PARTS=pictures` runs it.
# With PROGRAMS=path/to/flamegraph.pl, it also times that on the same stacks.
set -euo pipefail
export LC_ALL=C

readonly AEPROF=$BUILD/aeprof
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# measure LABEL COMMAND...
measure() {
    local round start

    for ((round = 0; round < ROUNDS; round++)); do
        start=$EPOCHREALTIME
        "${@:2}" >"$scratch/output"
        echo "$start $EPOCHREALTIME"
    done | awk '{ print $2 - $1 }' | sort -g | awk -v label="$1" '{ time[NR] = $1 }
        END { printf "  %-28s %6.3f s (%.3f to %.3f)\n", label, time[int((NR + 1) / 2)], time[1], time[NR] }'
}

"$BUILD/tests/bench/big_profile" >"$scratch/big.aeprof"
"$AEPROF" report -q --folded "$scratch/big.folded" --html "$scratch/big.html" "$scratch/big.aeprof"
awk '{ sum += $NF } END { print "Pictures of " sum " samples in " NR " stacks" }' "$scratch/big.folded"
measure "aeprof report --svg" "$AEPROF" report -q --svg - "$scratch/big.aeprof"
(($# == 0)) || measure flamegraph.pl perl "$1" "$scratch/big.folded"
measure "aeprof report --html" "$AEPROF" report -q --html - "$scratch/big.aeprof"
node "$(dirname "$0")/../browser/speed.mjs" "$scratch/big.html"
