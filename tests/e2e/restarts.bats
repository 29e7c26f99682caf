#!/usr/bin/env bats
# aeprof serve follows a service across restarts, and no other process.
# shellcheck disable=SC2016,SC2154,SC2317 # inner shells; serve.bash sets the variables

bats_require_minimum_version 1.5.0

load helpers
load serve
load restarts

export ACTORS=$WORKLOADS/actors-gcc-O2

setup_file() {
    GROUP=$(findmnt -n -f -t cgroup2 -o TARGET)/aeprof-restarts-$$
    export GROUP
}

teardown_file() {
    [[ ! -e $GROUP ]] || wait_until find "$GROUP" -depth -type d -delete
}

# bats test_tags=vm
@test "successors are counted exactly, also after an upgrade" {
    cp "$ACTORS" app
    start_service a ./app
    start_agent agent -p "$service"
    serve_once a
    start_service a ./app
    serve_once a
    cp "$WORKLOADS/actors-clang-O2" new
    mv new app
    start_service a ./app
    serve_once a
    assert_steps a
    stop_agent
}

@test "a note about a process is in no window after its end" {
    start_service a "$WORKLOADS/confined" "$ACTORS"
    start_agent agent --patch -p "$service"
    get /metrics >metrics
    get /profile | grep seccomp
    serve_once a
    start_service a "$ACTORS"
    serve_once a
    assert_steps a
    get /profile >so_far
    grep seccomp so_far
    grep 'starts during the run' so_far
    run ! grep 'processes: ' so_far
    get /reset -X POST
    get /profile >so_far
    run ! grep seccomp so_far
}

@test "a successor whose operations are in a library, and one that starts before the exit" {
    local first

    start_service a "$WORKLOADS/actors-shared"
    start_agent agent -p "$service"
    serve_once a
    start_service a "$WORKLOADS/actors-shared"
    work a
    first=$service
    start_service a "$WORKLOADS/actors-shared"
    kill -USR2 "$first"
    wait "$first"
    serve_once a
    assert_steps a
}

@test "another user, command line, file, cgroup or namespace is no successor" {
    local first

    cp "$ACTORS" app
    cp app copy
    chmod a+x . .. ../..
    mkdir -p "$GROUP/other"
    start_service a ./app
    start_agent agent -p "$service"
    serve_once a
    start_service a setpriv --reuid 65534 ./app
    start_service a ./app --poisson
    start_service a bash -c 'exec -a ./app ./copy "$@"' -
    start_service a in_cgroup "$GROUP/other" ./app
    start_service a unshare --mount ./app
    start_service a unshare --net ./app
    sleep 0.3
    has_processes 0
    start_service a ./app
    serve_once a
    assert_steps a
}

# three_agents VALUE...: three instances with one command line, and these values of a variable.
three_agents() {
    local values=("$@") services=() urls=() i

    for i in 0 1 2; do
        start_service "$i" env "PORT=${values[i]}" "$ACTORS"
        services[i]=$service
        start_agent "agent$i" -p "$service"
        urls[i]=$url
    done
    # The second restarts alone.
    kill -KILL "${services[1]}"
    start_service 1 env "PORT=${values[1]}" "$ACTORS"
    url=${urls[1]}
    wait_until has_processes 1
    work 1
    assert_steps 1
    # Then all of them. Nothing but their order tells identical ones apart.
    kill -KILL "${services[0]}" "${services[2]}" "$service"
    for url in "${urls[@]}"; do
        wait_until has_processes 0
    done
    for i in $ORDER; do
        start_service "$i" env "PORT=${values[i]}" "$ACTORS"
        url=${urls[i]}
        wait_until has_processes 1
        work "$i"
    done
    for i in 0 1 2; do
        url=${urls[i]}
        assert_steps "$i"
    done
}

@test "three agents tell instances apart by their environment" {
    ORDER='2 0 1' three_agents 80 81 82
}

@test "three agents share out identical instances" {
    ORDER='0 2 1' three_agents 80 80 80
}

@test "a unit that keeps its cgroup may get new namespaces" {
    local rival

    mkdir -p "$GROUP/unit"
    start_service a in_cgroup "$GROUP/unit" unshare --mount --net "$ACTORS"
    start_agent agent -p "$service"
    serve_once a
    # These take the numbers of the namespaces that have gone.
    start_service rival unshare --mount --net "$ACTORS"
    rival=$service
    start_service a in_cgroup "$GROUP/unit" unshare --mount --net "$ACTORS"
    serve_once a
    assert_steps a
    kill "$rival"
}

# bats test_tags=vm
@test "a cgroup may be missing at first, and be removed and made again" {
    start_agent agent --cgroup "$GROUP/slice/service"
    for _ in 1 2 3; do
        mkdir -p "$GROUP/slice/service"
        start_service a in_cgroup "$GROUP/slice/service" "$ACTORS"
        serve_once a
        wait_until rmdir "$GROUP/slice/service" "$GROUP/slice"
    done
    assert_steps a
}

@test "a program without debug info makes lower bounds only while it runs" {
    local bare

    sends_are() {
        get /reset -X POST >/dev/null
        get /metrics >metrics
        assert_metric 'aeprof_operation_uncounted_seconds_total.*"mailbox_send"' "$1"
    }
    mkdir -p "$GROUP/releases"
    strip --strip-debug -o bare "$ACTORS"
    start_agent agent --cgroup "$GROUP/releases"
    start_service a in_cgroup "$GROUP/releases" ./bare
    bare=$service
    wait_until has_processes 1
    start_service b in_cgroup "$GROUP/releases" "$ACTORS"
    wait_until has_processes 2
    sends_are 'x > 0'
    kill "$service"
    for _ in {1..5}; do
        sends_are 'x > 0'
    done
    kill "$bare"
    wait_until has_processes 0
    start_service b in_cgroup "$GROUP/releases" "$ACTORS"
    wait_until sends_are 'x == 0'
    serve_once b
    assert_steps b
    assert_metric 'aeprof_operations_total.*"mailbox_send",kind="exact"' \
        "x == $(true_count mailbox_send b.truth)"
}

@test "upgrades leave no program and no descriptor behind" {
    local before

    cp "$ACTORS" app
    start_service a ./app
    start_agent agent -p "$service"
    serve_once a
    before=$(descriptors)
    for _ in {1..12}; do
        cp --remove-destination "$ACTORS" app
        start_service a ./app
        serve_once a
    done
    rm app
    wait_until holds_at_most 0 -lname '*/app*'
    # The first names of functions take a few, once.
    holds_at_most "$((before + 6))"
    assert_steps a
}

@test "-a lets go of programs that are never run again" {
    inside() {
        start_agent agent -a
        for i in {1..12}; do
            cp "$ACTORS" "app$i"
            start_service a "./app$i"
            get /metrics >metrics
            work a
            kill -USR2 "$service"
            wait "$service"
        done
        wait_until holds_few_programs
        assert_steps a
    }
    unshare --pid --fork --kill-child --mount-proc bash -e -c \
        'for file in helpers serve restarts; do source "$0/$file.bash"; done; eval "$1"; inside' \
        "$E2E" "$(declare -f inside)" 3>&-
}
