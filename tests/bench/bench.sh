#!/bin/bash
# Runs the parts of the benchmark that $PARTS names, each with these arguments. `make bench` calls
# it, and docs/testing.md explains the methods.
set -euo pipefail

script_of() {
    echo "$(dirname "$0")/parts/${1//-/_}.sh"
}

refuse() {
    echo "bench: $*" >&2
    exit 2
}

[[ $ROUNDS =~ ^[1-9][0-9]*$ ]] || refuse "ROUNDS must be a number from 1 up"
for part in $PARTS; do
    [[ -x $(script_of "$part") ]] || refuse "there is no part $part; docs/testing.md lists them"
done
echo "Linux $(uname -r), $(nproc) CPUs; rounds: $ROUNDS"
for part in $PARTS; do
    echo
    "$(script_of "$part")" "$@"
done
