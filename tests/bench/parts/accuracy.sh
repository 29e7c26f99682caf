#!/bin/bash
# How near a launched run comes to the true cost of short and long functions.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

# Prints by how many percent avg_cycles misses the true cost of cost_$1.
cycles_error() {
    quietly "$AEPROF" --quiet --func "cost_$1" --json profile.json \
        -- "$WORKLOADS/costs" "$1" $((2000000000 / $1))
    jq --exit-status --arg name "cost_$1" --argjson truth "$(printed cycles)" \
        '.operations[] | select(.name == $name) | 100 * (.avg_cycles.value / $truth - 1)' \
        profile.json || die "aeprof gave no avg_cycles for cost_$1"
}

echo "Error of avg_cycles for functions of known cost"
for cost in 50 250 2000 200000; do
    each_round cycles_error "$cost" | show "about $cost cycles" '%+7.1f%%'
done
