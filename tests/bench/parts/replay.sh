#!/bin/bash
# The CPU time to unwind and count the samples of a large machine.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

"$BENCH/replay"
