#!/bin/bash
# The size of a recording, against that of perf's DWARF recording of the same program.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

readonly PROGRAM=("$WORKLOADS/actors-gcc-O2" --messages "${MESSAGES:-30000000}" mix)

need perf
quietly "$AEPROF" -q -o run.aeprof -- "${PROGRAM[@]}"
quietly "${PERF_RECORD[@]}" -- "${PROGRAM[@]}"
ours=$(stat -c %s run.aeprof)
theirs=$(stat -c %s perf.data)
echo "recording: $ours bytes; perf's: $theirs bytes, $((theirs / ours)) times as large"
