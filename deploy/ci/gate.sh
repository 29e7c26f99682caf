#!/bin/sh
# Measures two builds of a program, and exits as `aeprof diff` does. docs/ci.md has the settings.
set -eu

[ $# -ge 2 ] || { echo "usage: $0 BASE_PROGRAM NEW_PROGRAM [ARGUMENT...]" >&2 && exit 2; }
base=$1 new=$2 results=${RESULTS:-aeprof-results}
shift 2

# sudo has a PATH of its own.
aeprof=$(command -v "${AEPROF:-aeprof}") || { echo "$0: aeprof is not installed" >&2 && exit 2; }

record() {
    side=$1
    shift
    set -- "$aeprof" -q --runs "${RUNS:-10}" --warmup 1 --timeout "${TIMEOUT:-60}" \
        -o "$results/$side.aeprof" -- "$@"
    [ "$(id -u)" -eq 0 ] || set -- sudo "$@"
    "$@" >"$results/$side.log" || { echo "$0: the $side program failed with status $?" >&2 && exit 2; }
}

mkdir -p "$results"
rm -f "$results/summary.md" "$results/diff.svg"
record base "$base" "$@"
record new "$new" "$@"
exec "$aeprof" diff "$results/base.aeprof" "$results/new.aeprof" --tolerance "${TOLERANCE:-1.10}" \
    --markdown "$results/summary.md" --svg "$results/diff.svg"
