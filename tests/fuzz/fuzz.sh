#!/bin/bash
# Runs one fuzzer with libFuzzer's options, or on the files that are named.
# Usage: fuzz.sh FUZZER [OPTION | CORPUS_FOLDER | FILE]...
set -euo pipefail

BUILD=${BUILD:-build}
fuzzer=$1
shift
# shellcheck source=../sanitizers.bash
source "$(dirname "$0")/../sanitizers.bash"
export SEEDS=$BUILD/fuzz/seeds/$fuzzer

mkdir -p "$BUILD/fuzz/found"
exec "$BUILD/sanitized/tests/fuzz/${fuzzer}_fuzzer" -timeout=20 -malloc_limit_mb=512 \
    -rss_limit_mb=2048 -reload=0 -artifact_prefix="$BUILD/fuzz/found/$fuzzer-" "$@"
