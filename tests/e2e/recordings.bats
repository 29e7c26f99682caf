#!/usr/bin/env bats
# Recordings, aeprof report, and the exports.
# shellcheck disable=SC2154 # bats sets `status` and `output`

load helpers

ACTORS=$WORKLOADS/actors-gcc-O2
SAMPLES=$E2E/../recordings

# outputs_in FOLDER: sets `outputs` to the option of every output that goes to a file.
outputs_in() {
    local name

    mkdir "$1"
    outputs=()
    for name in $("$AEPROF" report --help | sed -n 's/.*--\([a-z-]*\)=FILE.*/\1/p'); do
        outputs+=("--$name" "$1/$name")
    done
    ((${#outputs[@]} >= 12))
}

# assert_replays ARGUMENT...: each output of that run comes out of its recording, byte for byte.
assert_replays() {
    rm -rf live again
    outputs_in live
    "$AEPROF" "${outputs[@]}" "$@" >stdout 3>&-
    sed -n '/^=== aeprof ===$/,$p' stdout >live/report
    outputs_in again
    "$AEPROF" report "${outputs[@]}" live/output | sed -n '/^=== aeprof ===$/,$p' >again/report
    [[ -s live/report ]]
    diff -r live again | cut -c -300 | head -20 >differences
    [[ ! -s differences ]] || fail "with $*:" "$(cat differences)"
}

@test "every output of a run equals that of its recording" {
    assert_replays --off-cpu --actors -- "$ACTORS" --rate 500 --seconds 0.2 pipeline
    assert_replays --exact -f '*step*' -- "$ACTORS" --messages 200 faults
    assert_replays -- sh -c "$ACTORS --messages 300000 mix; false; $ACTORS --messages 9 ring"
    assert_replays --event page-faults -- "$WORKLOADS/events" faults 5000
    assert_replays --runs 2 -- "$ACTORS" --messages 20000 ring
}

@test "a recording has no argument that was not typed on aeprof's own command line" {
    # shellcheck disable=SC2016 # the inner shell expands it
    SECRET=hunter2 profile -o run.aeprof -- sh -c 'env true "$SECRET"; env true'
    grep -q hunter2 profile.json
    zcat run.aeprof >text
    grep -Fq '"true ..."' text
    run grep -c hunter2 text
    [[ $output == 0 ]]
}

@test "a killed aeprof leaves a whole checkpoint" {
    local target profiler

    in_background "$ACTORS" --rate 2000 --seconds 30 service >/dev/null
    target=$!
    in_background "$AEPROF" -q -o run.aeprof -p "$target"
    profiler=$!
    wait_until test -s run.aeprof
    kill -KILL "$profiler"
    "$AEPROF" report run.aeprof --json profile.json -q 2>stderr
    [[ ! -s stderr ]]
    assert_json . '.seconds > 1.9 and .samples.kept > 0 and any(.notes[]; test("checkpoint"))'
}

@test "merged runs have the sum of their true counts, and of their CPU time" {
    local sum

    profile -o a.aeprof -- "$ACTORS" --messages 300000 ring
    mv profile.json a.json
    profile -o b.aeprof -F 250 -- "$ACTORS" --messages 700000 ring
    mv profile.json b.json
    "$AEPROF" report a.aeprof b.aeprof -q -o both.aeprof
    "$AEPROF" report both.aeprof -q --json profile.json
    assert_count actor_step "$(jq -s '[.[].operations[] | select(.name == "actor_step").count.value]
        | add' a.json b.json)"
    sum=$(jq -s 'map(.samples | .kept * .weight_ns) | add' a.json b.json)
    assert_json .samples "(.kept * .weight_ns - $sum | fabs) <= .weight_ns"
}

@test "a cut-off recording gives what was whole, and another file is refused" {
    head -c -100 "$SAMPLES/version-1.aeprof" >cut.aeprof
    run "$AEPROF" report cut.aeprof -q --json profile.json
    [[ $status == 0 && $output == *'cut.aeprof is cut off'* ]] || fail "$output"
    assert_json '[.threads[].samples] | add' ". == $(query .samples.kept)"
    run "$AEPROF" report "$AEPROF" "$AEPROF"
    [[ $status == 125 && $output == *'is not a recording'* ]] || fail "$output"
}

# The figures are those that the run itself wrote. Neither file may ever change.
@test "the version 1 sample opens whole" {
    outputs_in again
    "$AEPROF" report "${outputs[@]}" "$SAMPLES/version-1.aeprof" >text 2>stderr
    [[ ! -s stderr ]]
    jq -S -f "$SAMPLES/figures.jq" again/json | diff - "$SAMPLES/version-1.json"
    # All that it holds is still there after it was read and written again.
    jq -ne --slurpfile old <(zcat "$SAMPLES/version-1.aeprof") --slurpfile new <(zcat again/output) \
        '($new | add) as $new | $old | add | del(.version)
            | all(tostream | select(length == 2); . as [$path, $value]
                | $new | getpath($path) == $value)'
}

@test "the pprof file and the trace have our totals" {
    local samples cpu_ns traced_ns

    profile --pprof run.pb.gz --trace trace.json -- "$ACTORS" --messages 1000000 mix
    zcat run.pb.gz | protoc --decode pprof.Profile -I "$E2E/../../user/output" pprof.proto >text
    read -r samples cpu_ns < <(awk '$1 == "values:" { sum[n++ % 2] += $2 }
        END { printf "%d %.0f\n", sum[0], sum[1] }' text)
    traced_ns=$(jq 'reduce (.traceEvents[] | select(.ph != "M")) as $event ({open: [], us: 0};
        if $event.ph == "B" then .us -= (if .open == [] then $event.ts else 0 end)
            | .open += [$event.name]
        elif .open[-1] != $event.name then error("calls do not nest")
        else .open |= .[:-1] | .us += (if .open == [] then $event.ts else 0 end) end)
        | .us * 1000' trace.json)
    assert_json .samples ".kept > 0 and .kept == $samples"
    assert_json '.samples | .kept * .weight_ns' "[$cpu_ns / ., $traced_ns / .] | all(. - 1 | fabs < 1e-5)"
}
