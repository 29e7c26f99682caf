#!/bin/bash
# Times the pictures of a million samples in 50,000 stacks. An argument is the path of a
# flamegraph.pl to time on the same stacks.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

# measure LABEL COMMAND...
measure() {
    each_round timed "${@:2}" | show "$1" '%6.3f s'
}

"$BENCH/big_profile" >big.aeprof
"$AEPROF" report -q --folded big.folded --html big.html big.aeprof
awk '{ sum += $NF } END { print "Pictures of " sum " samples in " NR " stacks" }' big.folded
measure "aeprof report --svg" "$AEPROF" report -q --svg - big.aeprof
(($# == 0)) || measure flamegraph.pl perl "$(users_path "$1")" big.folded
measure "aeprof report --html" "$AEPROF" report -q --html - big.aeprof
node "$ROOT/tests/browser/speed.mjs" "$SCRATCH/big.html"
