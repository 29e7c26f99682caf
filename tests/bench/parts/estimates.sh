#!/bin/bash
# How near the counts of an attached run come to the truth, at loads that uprobes cannot follow.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

readonly DURATION=${SERVICE_SECONDS:-30}

# Attaches with the defaults to the service, with these arguments. For four counts, prints the
# method, by how many percent it misses the truth, and whether its interval holds the truth.
estimate_counts() {
    local target profiler

    "$WORKLOADS/actors-gcc-O2" --wait --truth truth --seconds "$DURATION" \
        "$@" service >output &
    target=$!
    await "$target" grep -q ready output
    "$AEPROF" --json profile.json -p "$target" >/dev/null 2>errors &
    profiler=$!
    await "$profiler" grep -q attached errors || die "aeprof -p failed: $(cat errors)"
    kill -USR1 "$target"
    sleep "$DURATION"
    await "$target" grep -q 'done' output
    kill -TERM "$profiler"
    wait "$profiler" || die "aeprof -p failed: $(cat errors)"
    kill -USR2 "$target"
    wait "$target" || die "the service failed with aeprof attached"
    jq --raw-output --rawfile truth truth '
        .operations[] | .name as $name | .count + {method: .count_methods[0]}
        | ($truth | capture("all \($name) (?<n>[0-9]+)").n | tonumber) as $n
        | select($name | IN("actor_step", "mailbox_send", "mailbox_receive", "queue_enqueue"))
        | if .kind == "exact" then "exact \(100 * (.value / $n - 1)) \(.value == $n)"
        elif .kind == "estimate"
        then "\(.method | sub(" "; "_")) \(100 * (.value / $n - 1)) \(.low <= $n and $n <= .high)"
        else "withheld 0 true" end' profile.json
    rm output errors
}

echo "Counts of steps, sends, receives and enqueues when attached to a service with the defaults"
for load in ${LOADS:-poisson:1000 poisson:50000 poisson:500000 tick:50000}; do
    echo "${load%:*} arrivals, ${load#*:} a second"
    each_round estimate_counts "--${load%:*}" --rate "${load#*:}" >counts
    awk '{ n[$1]++; held[$1] += $3 == "true"; error = $2 < 0 ? -$2 : $2
            if (error > worst[$1]) worst[$1] = error }
        END { for (kind in n) printf "  %-18s %3d figures, worst error %.1f%%, %d hold the truth\n",
            kind, n[kind], worst[kind], held[kind] }' counts
done
