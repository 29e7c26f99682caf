#!/bin/bash
# How often `aeprof diff` catches a planted 20% slowdown, and how often it fails a program against
# itself. No recording is used in two tries of one kind.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

readonly TRIES=${TRIES:-20} RUNS=${RUNS:-5} CALLS=${CALLS:-100000}

# `tuned` is four fifths of the work, so 125% of it makes the program 20% slower.
record() {
    "$AEPROF" --quiet --runs "$RUNS" -f tuned -o "$1" -- \
        "$WORKLOADS/steady" "$2" "$CALLS" >/dev/null
}

# Prints 1 for a regression and 0 for none.
regressed() {
    local status=0

    "$AEPROF" diff --quiet base "$1" || status=$?
    ((status < 2)) && echo "$status"
}

caught=0 false_alarms=0
for ((try = 0; try < TRIES; try++)); do
    record same 100
    record base 100
    record slower 125
    result=$(regressed slower)
    caught=$((caught + result))
    result=$(regressed same)
    false_alarms=$((false_alarms + result))
done
echo "aeprof diff at its default tolerance, with $RUNS runs of $CALLS calls on each side"
echo "  a planted 20% slowdown is caught  $caught of $TRIES times"
echo "  an identical program fails        $false_alarms of $TRIES times"
