# shellcheck shell=bash
# A service that is started again and again, and what an agent says of it.
# shellcheck disable=SC2154 # serve.bash sets the variables

# in_cgroup DIRECTORY COMMAND...
in_cgroup() {
    echo "$BASHPID" >"$1/cgroup.procs"
    exec "${@:2}"
}

# start_service NAME COMMAND...: sets `service`. Every start has the same command line.
start_service() {
    : >"$1.output"
    in_background "${@:2}" --wait --truth - --rate "$(scaled 200)" --seconds 0.1 service >>"$1.output"
    service=$!
    wait_until grep -q ready "$1.output"
}

has_processes() {
    get /metrics >metrics
    [[ $(metric aeprof_target_processes) == "$1" ]]
}

# work NAME: has `service` do its work, and adds the true counts to NAME.truth.
work() {
    kill -USR1 "$service"
    wait_until grep -q "done" "$1.output"
    cat "$1.output" >>"$1.truth"
}

# serve_once NAME: waits for the probes, has the service work, and ends it.
serve_once() {
    wait_until has_processes 1
    work "$1"
    kill -USR2 "$service"
    wait "$service"
}

has_steps() {
    get /metrics >metrics
    (($(metric 'aeprof_operations_total.*"actor_step"' || echo 0) >= $1))
}

# assert_steps NAME: the agent has counted just the steps of NAME.truth.
assert_steps() {
    local steps

    steps=$(true_count actor_step "$1.truth")
    ((steps > 0))
    wait_until has_steps "$steps"
    assert_metric 'aeprof_operations_total.*"actor_step"' "x == $steps"
    assert_metric 'aeprof_operation_uncounted_seconds_total.*"actor_step"' 'x == 0'
}

# descriptors [FIND_TEST...]: how many the agent has, not counting those of its clients.
descriptors() {
    find "/proc/$agent/fd" -type l ! -lname 'socket:*' "$@" 2>/dev/null | wc -l
}

# A scrape ends a slice, and a program is kept until its counts have been gathered.
holds_at_most() {
    get /metrics >metrics
    (($(descriptors "${@:2}") <= $1))
}

holds_few_programs() {
    holds_at_most 4 -lname '*/app[0-9]*'
}
