#!/bin/bash
# What the scheduler hooks cost two threads that pass a byte to and fro on one CPU, as a target and
# as a bystander.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

# Long enough to use up what the hook may save.
readonly TRIPS=1000000
readonly RALLY=("$WORKLOADS/waits" rally "$TRIPS" 0)
readonly WAYS=("not profiled" target "target, --off-cpu" bystander "bystander, --off-cpu")

# beside OPTION...: runs the rally while aeprof profiles the reader of its output.
beside() {
    "$AEPROF" --quiet "$@" -- cat pipe &
    "${RALLY[@]}" >pipe
    wait $!
}

note_switch() {
    local options=()

    [[ $1 != *--off-cpu ]] || options=(--off-cpu)
    case $1 in
    target*) "$AEPROF" --quiet "${options[@]}" -- "${RALLY[@]}" ;;
    bystander*) beside "${options[@]}" ;;
    *) "${RALLY[@]}" ;;
    esac | awk -v switches=$((2 * TRIPS)) '/^(quick|slow)_return [0-9]+$/ { ns += $2 }
        END { print ns / switches }' >>"$1.ns"
}

mkfifo pipe
in_turns note_switch "${WAYS[@]}"
echo "Nanoseconds for each switch of a pipe ping-pong"
for way in "${WAYS[@]}"; do
    show "$way" %6.0f <"$way.ns"
done
