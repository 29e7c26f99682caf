#!/usr/bin/env bats
# What aeprof serve reports, held against the workloads' own counts.
# shellcheck disable=SC2154 # the helpers set target, agent, url and port

load helpers
load attach
load serve

ACTORS=$WORKLOADS/actors-gcc-O2
PROMETHEUS=$BUILD/tests/prometheus/usr/bin

# start_service RATE SECONDS: it works once it gets SIGUSR1.
start_service() {
    start_target "$ACTORS" --wait --truth truth --rate "$1" --seconds "$2" service
}

work() {
    kill -USR1 "$target"
    wait_until grep -q "done" output
}

# prometheus_says QUERY VALUE
prometheus_says() {
    local address

    address=$(sed -n 's/.*msg="Listening on" address=//p' prometheus.log)
    curl --silent --noproxy '*' "http://$address/api/v1/query" --data-urlencode "query=$1" >answer &&
        [[ $(jq -r '.data.result[0].value[1]' answer 2>&1) == "$2" ]]
}

@test "Prometheus's sum over three agents is the truth, and promtool accepts the metrics" {
    local targets=() addresses=() rate operation

    for rate in 200 300 400; do
        mkdir "$rate" && cd "$rate"
        start_service "$rate" 2
        start_agent agent -p "$target"
        targets+=("$target")
        addresses+=("\"${url#http://}\",")
        cd ..
    done
    cat >prometheus.yml <<EOF
scrape_configs:
  - job_name: aeprof
    scrape_interval: 700ms
    authorization: {credentials_file: 200/tokens}
    static_configs: [{targets: [${addresses[*]}]}]
EOF
    in_background "$PROMETHEUS/prometheus" --config.file prometheus.yml --storage.tsdb.path data \
        --web.listen-address 127.0.0.1:0 2>prometheus.log
    wait_until prometheus_says 'sum(up)' 3
    kill -USR1 "${targets[@]}"
    for rate in 200 300 400; do
        wait_until grep -q "done" "$rate/output"
    done
    for operation in mailbox_send mailbox_receive queue_enqueue actor_step; do
        (($(true_count "$operation" ./*/truth) > 1000))
        wait_until prometheus_says "sum(aeprof_operations_total{operation=\"$operation\"})" \
            "$(true_count "$operation" ./*/truth)" || fail "$(cat answer)"
    done
    prometheus_says 'sum(aeprof_actor_steps_total{actor="Server"})' \
        "$(true_count actor_step ./*/truth)"
    get /metrics | "$PROMETHEUS/promtool" check metrics
}

# bats test_tags=vm
@test "a launched command is counted exactly through many scrapes, and its status is kept" {
    local operation status=0

    mkfifo hold
    # shellcheck disable=SC2016 # the inner shell expands it
    start_agent agent -- sh -c '"$@" && echo finished && timeout 60 cat hold; exit 7' sh \
        "$ACTORS" --truth truth --messages "$(scaled 20000000)" mix >output
    until grep -q finished output; do
        get /metrics >metrics
    done
    get /metrics >metrics
    for operation in mailbox_send batch_receive spsc_enqueue queue_dequeue actor_step; do
        assert_metric "aeprof_operations_total.operation=\"$operation\",kind=\"exact\"" \
            "x == $(true_count "$operation" truth)"
        assert_metric "aeprof_core_operations_total.operation=\"$operation\"" \
            "x == $(true_count "$operation" truth)"
    done
    get '/profile?format=json' >profile.json
    assert_truth exact
    echo >hold
    wait "$agent" || status=$?
    ((status == 7))
}

@test "a window has what happened in it and nothing else, in every format" {
    local format clients=()

    start_service 500 1
    start_agent agent -p "$target" -F 199
    for format in json recording csv text folded html svg trace; do
        open_window "seconds=3&format=$format" "window.$format"
    done
    work
    wait "${clients[@]}"

    cp window.json profile.json
    assert_truth exact 'mailbox_.*|actor_step'
    assert_json .seconds '. >= 3 and . < 6'
    "$AEPROF" report window.recording -q --json profile.json
    assert_truth exact 'mailbox_.*|actor_step'
    grep -Eq "^Total Messages: +$(true_count messages truth)\$" window.text
    grep -q '^core' window.csv
    grep -q scheduler_thread window.folded
    grep -q '<svg' window.svg
    grep -q '<title>' window.html
    jq -e .traceEvents window.trace >/dev/null

    get '/profile?seconds=1&format=json' >profile.json
    assert_count actor_step 0
    get / --dump-header head | grep -c actor_step
    grep -qi '^content-type: text/html' head
}

@test "the pprof endpoint gives the window's time, length and CPU time" {
    local spinner before ticks

    in_background sh -c 'while :; do :; done'
    spinner=$!
    start_agent agent -p "$spinner" -F 499
    sleep 1
    before=$(date +%s%N)
    ticks=$(awk '{ print $14 + $15 }' "/proc/$spinner/stat")
    get '/debug/pprof/profile?seconds=2' --output window.pb.gz
    ticks=$(awk -v before="$ticks" '{ print $14 + $15 - before }' "/proc/$spinner/stat")
    zcat window.pb.gz | protoc --decode pprof.Profile -I "$E2E/../../user/output" pprof.proto >text
    awk -v before="$before" -v truth="${ticks}e7" '
        $1 == "values:" { sum[n++ % 2] += $2 }
        $1 == "start_unix_ns:" { late = $2 - before }
        $1 == "duration_ns:" { duration = $2 }
        END {
            print "CPU", sum[1], "of", truth, "late", late, "duration", duration
            exit !(sum[1] > 0.85 * truth && sum[1] < 1.15 * truth && late > -1e8 && late < 1e9 &&
                duration > 1.99e9 && duration < 3e9)
        }' text
}

@test "timed calls make a histogram" {
    mkfifo hold
    start_agent agent -f nanosleep -- \
        sh -c 'for i in 1 2 3 4 5; do sleep 0.02; done; echo done; timeout 60 cat hold' >output
    wait_until grep -q "done" output
    get /metrics >metrics
    get /metrics | "$PROMETHEUS/promtool" check metrics
    assert_metric 'aeprof_operations_total.operation="nanosleep"' 'x == 5'
    assert_metric 'aeprof_operation_duration_seconds_count' 'x >= 1 && x <= 5'
    assert_metric 'aeprof_operation_duration_seconds_bucket.*le="0.016777216"' 'x == 0'
    assert_metric 'aeprof_operation_duration_seconds_sum' \
        "x >= 0.02 * $(metric aeprof_operation_duration_seconds_count) && x < 5"
    echo >hold
    wait "$agent"
}

@test "asks, timeouts and panics add up by actor type, whenever a scrape falls" {
    local type name

    start_target "$WORKLOADS/actors-plain" --wait --rate 50 --seconds 1 --types types questions
    start_agent agent -p "$target"
    kill -USR1 "$target"
    until grep -q "done" output; do
        get /metrics >metrics
    done
    get /metrics >metrics
    for type in Sage Porter; do
        for name in steps panics asks timeouts; do
            assert_metric "aeprof_actor_(ask_)?${name}_total.actor=\"$type\",kind=\"exact\"" \
                "x == $(awk -v row="$type $name" '$1 " " $2 == row { print $3 }' types)"
        done
    done
    # The Porter's three asks each time out after 40 ms.
    assert_metric 'aeprof_actor_ask_duration_seconds_count.actor="Porter"' 'x == 3'
    assert_metric 'aeprof_actor_ask_duration_seconds_bucket.actor="Porter",le="0.033554432"' 'x == 0'
    assert_metric 'aeprof_actor_ask_duration_seconds_sum.actor="Porter"' 'x >= 0.119 && x < 1'
}

@test "POST pauses, resumes and resets" {
    start_service 500 0.5
    start_agent agent -p "$target"
    get /pause -X POST
    work
    get /metrics >metrics
    assert_metric aeprof_paused 'x == 1'
    assert_metric aeprof_operations_total 'x == 0'
    get '/profile?seconds=1&format=json' >profile.json
    assert_json .seconds '. == 0'
    stop_agent

    start_service 500 0.5
    start_agent agent -p "$target"
    get /pause -X POST
    get /resume -X POST
    work
    get /metrics >metrics
    assert_metric aeprof_paused 'x == 0'
    assert_metric 'aeprof_operations_total.operation="actor_step"' \
        "x == $(true_count actor_step truth)"
    get /reset -X POST
    get /metrics >metrics
    assert_metric aeprof_operations_total 'x == 0'
    get '/profile?format=json' >profile.json
    assert_count actor_step 0
}

@test "SIGHUP ends nothing, and at SIGTERM an open window gets what there is" {
    local clients=()

    start_service 500 0.5
    start_agent agent -p "$target"
    open_window 'seconds=300&format=json' profile.json
    kill -HUP "$agent"
    get /metrics >metrics
    work
    stop_agent
    wait "${clients[@]}"
    assert_truth exact 'mailbox_.*|actor_step'
    kill -USR2 "$target"
    wait "$target"
}
