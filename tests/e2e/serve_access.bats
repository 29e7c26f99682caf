#!/usr/bin/env bats
# Who may ask aeprof serve for what, and its limits.
# shellcheck disable=SC2154 # the helpers set target, agent, url and port

bats_require_minimum_version 1.5.0

load helpers
load attach
load serve

PATHS=(/ /metrics '/profile?seconds=1' '/debug/pprof/profile?seconds=1' /pause /resume /reset /none)

# idle_agent OPTION...
idle_agent() {
    in_background sleep 100
    start_agent agent -p "$!" "$@"
}

# refuses REGEX OPTION...: in one line, and before the command runs.
refuses() {
    run "$AEPROF" serve "${@:2}" -- touch ran
    [[ $status == 125 && ${#lines[@]} == 1 && $output =~ $1 && ! -e ran ]] ||
        fail "serve ${*:2} gave $status: $output"
}

sockets() {
    find "/proc/$1/fd" -lname 'socket:*' | wc -l
}

has_sockets() {
    (($(sockets "$agent") == $1))
}

make_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=agent \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.pem" 2>/dev/null
}

@test "no token or a wrong one gets 401 on every path, and changes nothing" {
    local path method

    idle_agent
    for path in "${PATHS[@]}"; do
        for method in GET POST; do
            answers 401 "$path" -X "$method"
            answers 401 "$path" -X "$method" --oauth2-bearer secreT
            answers 401 "$path" -X "$method" -u secret:
        done
    done
    for path in secre secrets '' 'secret secret'; do
        answers 401 /metrics -H "Authorization: Bearer $path"
        answers 401 /metrics -u "user:$path"
    done
    answers 401 /metrics -H 'Authorization: Basic !'
    answers 401 /metrics -H 'Authorization: secret'
    answers 401 '/metrics?token=secret'
    answers 200 /metrics -u anyone:secret
    answers 200 /metrics -H 'authorization: bearer secret'
    cp body metrics
    assert_metric aeprof_paused 'x == 0'
    assert_metric 'aeprof_http_requests_total.code="401"' 'x == 59'
}

@test "a token file is read as editors save it, and a change holds at once" {
    printf '\xef\xbb\xbffirst\r\n\r\n# a comment\r\n# Latin-1: \xfc\r\n  se:cond==\t\r\nthird' >tokens
    idle_agent
    answers 200 /metrics --oauth2-bearer first
    answers 200 /metrics -u user:se:cond==
    answers 200 /metrics -u :third
    answers 401 /metrics -u ':# a comment'
    answers 401 /metrics -u :
    echo fourth >tokens
    answers 401 /metrics -u :first
    answers 200 /metrics -u :fourth
    rm tokens
    answers 401 /metrics -u :fourth
    answers 401 /metrics -u :fourth
    (($(grep -c 'token file' agent.log) == 1))
    run ! grep fourth agent.log
}

@test "bad settings are refused in one line, before anything runs" {
    echo secret >tokens
    printf '# none\n\n' >blank
    echo secret | iconv -t UTF-16 >wide
    make_certificate own
    make_certificate other
    refuses 'needs --token-file'
    refuses 'No such file' --token-file none
    refuses 'only blank lines' --token-file blank
    refuses UTF-16 --token-file wide
    refuses 'more than 64 KB' --token-file /dev/zero
    set -- --token-file tokens
    refuses 'IP address and a port' "$@" --listen 9477
    refuses 'IP address and a port' "$@" --listen 127.0.0.1:65536
    refuses 'in the clear' "$@" --listen 0.0.0.0:0
    refuses 'in the clear' "$@" --listen '[::]:0'
    refuses 'go together' "$@" --tls-cert own.pem
    refuses 'its own key' "$@" --listen 127.0.0.1:0 --tls-cert own.pem --tls-key other.key
    refuses 'its own key' "$@" --listen 127.0.0.1:0 --tls-cert tokens --tls-key tokens
    idle_agent
    refuses 'already in use' "$@" --listen "localhost:$port"
}

@test "the default address is loopback, and --no-tls allows another" {
    echo secret >tokens
    # These run in a network namespace that has no interface but its own loopback.
    run unshare --net "$AEPROF" serve --token-file tokens -- true
    [[ $status == 0 && $output == *' http://127.0.0.1:9477' ]]
    run unshare --net "$AEPROF" serve --token-file tokens --listen 0.0.0.0:80 --no-tls -- true
    [[ $status == 0 && $output == *' http://0.0.0.0:80' ]]
}

@test "with a certificate, it speaks only TLS" {
    make_certificate own
    idle_agent --tls-cert own.pem --tls-key own.key
    [[ $url == https://* ]]
    answers 401 /metrics --cacert own.pem
    get '/profile?seconds=1&format=json' --cacert own.pem | jq -e '.seconds >= 1'
    url=http://127.0.0.1:$port
    run ! get /metrics
}

@test "a request chooses no target, probe or path, and a web page steers nothing" {
    idle_agent
    set -- -u :secret
    answers 400 '/profile?seconds=1&pid=1' "$@"
    answers 400 '/profile?seconds=1&seconds=2' "$@"
    answers 400 '/profile?seconds' "$@"
    answers 400 '/metrics?func=main' "$@"
    answers 400 '/profile?format=../tokens' "$@"
    grep -q flame-chart body
    answers 400 '/profile?seconds=0' "$@"
    answers 400 '/profile?seconds=-1' "$@"
    answers 400 '/debug/pprof/profile?seconds=301' "$@"
    answers 404 /../tokens --path-as-is "$@"
    answers 405 /pause "$@"
    answers 405 /metrics -X POST "$@"
    answers 403 /pause -X POST -H 'Origin: http://127.0.0.1:1' "$@"
    answers 200 /metrics --head "$@"
    get /metrics >metrics
    assert_metric aeprof_paused 'x == 0'
}

@test "a client that leaves gives its place back" {
    local name clients=()

    idle_agent
    for name in {1..8}; do
        open_window seconds=300 "$name"
    done
    answers 503 /profile -u :secret
    get /metrics >/dev/null
    kill "${clients[@]}"
    wait_until answers 200 /profile -u :secret
}

@test "slow and oversized requests stall neither the profiling nor other clients" {
    local idle fd trickle

    start_target "$WORKLOADS/actors-gcc-O2" --wait --truth truth --rate 500 --seconds 3 service
    start_agent agent -p "$target" -F 999
    idle=$(sockets "$agent")
    kill -USR1 "$target"
    for _ in {1..200}; do
        exec {fd}<>"/dev/tcp/127.0.0.1/$port"
        printf 'GET /metrics HTTP/1.1\r\nHost: ' >&"$fd"
    done
    exec {trickle}<>"/dev/tcp/127.0.0.1/$port"
    printf 'POST /pause HTTP/1.1\r\nAuthorization: Bearer secret\r\nContent-Length: 999\r\n\r\n' \
        >&"$trickle"
    in_background sh -c 'while printf x; do sleep 0.2; done' >&"$trickle"

    head -c 100000 /dev/zero | tr '\0' x >large
    answers 431 /metrics -u :secret -H "Padding: $(<large)"
    answers 414 "/$(head -c 50000 large)" -u :secret
    answers 413 /pause -u :secret --data-binary @large -H 'Expect: 100-continue'
    answers 413 /pause -u :secret -H 'Transfer-Encoding: chunked' --data x
    get /metrics --max-time 5 >metrics
    (($(sockets "$agent") <= idle + 64))

    wait_until grep -q "done" output
    wait_until has_sockets "$idle"
    get /metrics >metrics
    assert_metric 'aeprof_operations_total.operation="actor_step",kind="exact"' \
        "x == $(true_count actor_step truth)"
    assert_metric 'aeprof_samples_total.fate="lost"' 'x == 0'
    assert_metric aeprof_paused 'x == 0'
}
