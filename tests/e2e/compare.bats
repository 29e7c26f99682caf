#!/usr/bin/env bats
# --runs, the compact line, the trend and diff. No decision here rests on a timing.

bats_require_minimum_version 1.5.0
load helpers

# table FILE ROW...
table() {
    printf '%s\n' core,operation,count,total_cycles,avg_cycles "${@:2}" >"$1"
}

figure() {
    echo ".runs.figures[] | select(.metric == \"$1\")"
}

well_formed() {
    python3 -c 'import sys, xml.dom.minidom as dom; dom.parse(sys.argv[1])' "$1"
}

@test "runs are summed up without the warm-up, and come back from a recording and a line" {
    profile --runs 2 --warmup 1 -f tuned -o runs.aeprof -- "$WORKLOADS/steady" 100 30000
    [[ $(grep -c '^wall_ns' stdout) == 3 ]]
    assert_count tuned 60000
    assert_json "$(figure count)" '.runs == 2 and .mean == 30000 and .variation == 0'
    assert_json "$(figure wall_ns)" ".min >= $(awk '/^wall_ns/ { print $2 }' stdout | sort -n | head -1)"

    "$AEPROF" report --compact runs.aeprof >line
    [[ $(wc -l <line) == 1 && $(base64 -d line | jq .aeprof) == 1 ]]
    "$AEPROF" report -q --json line.json "$(cat line)"
    diff <(jq '.runs | del(.figures[].variation)' profile.json) \
        <(jq '.runs | del(.figures[].variation)' line.json)
    "$AEPROF" diff line runs.aeprof | grep -E 'tuned count +30000 +30000 +1.000'
    "$AEPROF" diff -q runs.aeprof runs.aeprof --svg diff.svg
    well_formed diff.svg
    grep -q tuned diff.svg
}

@test "a run that fails is said and left out" {
    run -3 "$AEPROF" -q --runs 2 --json profile.json -- sh -c 'mkdir once 2>/dev/null || exit 3'
    [[ $output == *"run 2 of 2 exited with status 3"* ]]
    assert_json .runs '.count == 1 and .failed == 1'
}

@test "a timeout ends all that the run started" {
    local pid

    # shellcheck disable=SC2016 # the command's shell expands these
    run -124 "$AEPROF" -q --timeout 2 -- \
        sh -c '(setsid sleep 60 & echo $! >pids); sleep 60 & echo $! $$ >>pids; wait' 3>&-
    [[ $output == *"timed out after 2 s"* && $(wc -w <pids) == 3 ]]
    for pid in $(<pids); do
        [[ ! -e /proc/$pid ]]
    done
}

@test "diff compares totals across cores, and reports what vanished" {
    table base.csv 0,send,100,1000,10 1,send,100,3000,30 0,gone,5,50,10
    table moved.csv 1,send,200,4400,22
    table slow.csv 0,send,200,4800,24
    run -0 "$AEPROF" diff base.csv moved.csv
    grep -E 'gone count .* vanished' <<<"$output"
    run -1 "$AEPROF" diff base.csv slow.csv
    grep -E 'send cycles/op +20.0 +24.0 +1.200 +REGRESSION' <<<"$output"
    run -0 "$AEPROF" diff base.csv slow.csv --tolerance 1.25
}

@test "diff says that the macros' method differs" {
    table macros.csv 0,mailbox_send,100,2800,28.00 0,mailbox_receive,100,3800,38.00
    table ours.csv 1,mailbox_send,100,1100,11.00
    run -0 "$AEPROF" diff macros.csv ours.csv
    [[ $output == *"BASE looks like a CSV from Aether's own macros"* && $output != *"NEW looks"* ]]
}

@test "what cannot be compared is status 2" {
    local file

    table base.csv 0,send,100,1000,10
    table header.csv
    table other.csv 0,other,100,1000,10
    table untimed.csv 0,send,100,,
    : >empty
    echo '{"aeprof":2}' | base64 >newer
    for file in header.csv other.csv untimed.csv empty newer missing . "$AEPROF"; do
        run -2 "$AEPROF" diff base.csv "$file"
        run -2 "$AEPROF" diff -q "$file" base.csv
        [[ $output == aeprof:* ]]
    done
    run -2 "$AEPROF" diff base.csv
    run -2 "$AEPROF" diff base.csv base.csv --tolerance 0.1
    run -2 "$AEPROF" diff base.csv base.csv --svg diff.svg
}

# shellcheck disable=SC2016 # the backticks are Markdown
@test "names stay text in Markdown and in the trend's picture" {
    table odd.csv $'0,<b>|`@x\e,100,1000,10'
    "$AEPROF" diff -q odd.csv odd.csv --markdown - | grep -F '| `` <b>\|`@x\x1b `` count | 100 |'
    "$AEPROF" report --trend -q --svg trend.svg '<i>&=odd.csv' odd.csv
    well_formed trend.svg
    grep -F '&lt;i&gt;&amp;: 10.0' trend.svg
}

@test "the trend has a row for each job" {
    table old.csv 0,send,100,1000,10
    table gap.csv 0,other,100,1000,10
    table new.csv 0,send,100,1500,15
    "$AEPROF" report --trend v1=old.csv gap.csv new.csv | grep -A4 'send cycles' | tr -s ' ' >rows
    grep -Ex ' v1 10.0 1.000 #{20}' rows
    grep -x ' gap.csv -' rows
    grep -Ex ' new.csv 15.0 1.500 #{30}' rows
}
