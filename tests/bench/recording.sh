#!/usr/bin/env bash
# The size of a recording, against that of perf's DWARF recording of the same program.
set -euo pipefail

BUILD=${BUILD:-build}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
program=("$BUILD/tests/workloads/actors-gcc-O2" --messages "${MESSAGES:-30000000}" mix)

"$BUILD/aeprof" -q -o "$work/run.aeprof" -- "${program[@]}" >/dev/null
perf record -q -N -F 999 --call-graph dwarf -o "$work/perf.data" -- "${program[@]}" >/dev/null
ours=$(stat -c %s "$work/run.aeprof")
theirs=$(stat -c %s "$work/perf.data")
echo "recording: $ours bytes; perf's: $theirs bytes, $((theirs / ours)) times as large"
