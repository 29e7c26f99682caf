#!/usr/bin/env bats
# A few seconds of each fuzzer. A seed and a number of runs give the same inputs each time.

# fuzz FUZZER RUNS LEAST_EDGES: seeds that stop reaching the code would otherwise pass unnoticed.
fuzz() {
    local edges

    run "$BATS_TEST_DIRNAME/fuzz.sh" "$1" -seed=1 -runs="$2" "$BATS_TEST_TMPDIR" \
        "${BUILD:-build}/fuzz/seeds/$1"
    output=$(tail -n 80 <<<"$output")
    ((status == 0))
    edges=$(awk '$2 == "DONE" { print $4 }' <<<"$output")
    ((edges >= $3))
}

@test "recordings" {
    fuzz recording 400 2000
}

@test "CSV files and compact lines" {
    fuzz summary 10000 400
}

@test "maps files" {
    fuzz maps 4000 100
}

@test "tokens and addresses" {
    fuzz serve 10000 50
}

@test "site selection" {
    fuzz sites 1000 2000
}

@test "marks" {
    fuzz marks 2000 1000
}

@test "unwind rules and names" {
    fuzz unwind 5000 1000
}
