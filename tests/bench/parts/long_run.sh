#!/bin/bash
# Whether aeprof's memory grows with the length of a run.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

readonly TARGET=$WORKLOADS/churn SHORT=${SHORT_RUN:-1500}

echo "Peak memory of one run of $SHORT turns of 2 ms, and of one ten times longer"
for kind in ${KINDS:-steady threads processes programs}; do
    for count in "$SHORT" $((SHORT * 10)); do
        metered "$AEPROF" --folded folded -- "$TARGET" "$kind" "$count"
    done
    jq .memory accounts | awk -v kind="$kind" '{ mb[NR] = $1 / 1e6 } END {
        printf "  %-26s %6.1f MB, %6.1f MB (%+.1f%%)\n", kind, mb[1], mb[2], 100 * (mb[2] / mb[1] - 1) }'
    rm accounts
done
