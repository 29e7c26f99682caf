# shellcheck shell=bash
# An agent on a port of its own, and its clients.

# start_agent NAME ARGUMENT...: sets `agent`, `url` and `port`. Its messages go to NAME.log.
start_agent() {
    [[ -e tokens ]] || echo secret >tokens
    : >"$1.log"
    in_background "$AEPROF" serve --listen 127.0.0.1:0 --token-file tokens "${@:2}" 2>"$1.log"
    agent=$!
    wait_until grep -q listening "$1.log"
    url=$(sed -n 's/.*listening on //p' "$1.log")
    # shellcheck disable=SC2034 # for the tests
    port=${url##*:}
}

stop_agent() {
    kill -TERM "$agent"
    wait "$agent"
}

# get PATH [CURL_OPTION...]: the body of an answer that must be a success.
get() {
    curl --silent --show-error --fail --noproxy '*' --oauth2-bearer secret "${@:2}" "$url$1"
}

# open_window QUERY FILE: returns once the agent has the request, and adds curl's ID to `clients`.
open_window() {
    in_background curl --silent --fail --noproxy '*' --oauth2-bearer secret \
        --trace-ascii "$2.sent" --output "$2" "$url/profile?$1"
    clients+=("$!")
    wait_until grep -qs seconds "$2.sent"
    answers 404 /next-in-line -u :secret
}

# answers STATUS PATH [CURL_OPTION...]: sends no token of its own. Leaves the body in `body`.
answers() {
    local status

    status=$(curl --silent --noproxy '*' --output body --write-out '%{http_code}' "${@:3}" "$url$2")
    [[ $status == "$1" ]] || fail "$2 ${*:3} gave $status, not $1"
}

# metric REGEX: the sum of the series that match from their start, in the file `metrics`.
metric() {
    PATTERN=^$1 awk '$0 ~ ENVIRON["PATTERN"] { sum += $NF; seen = 1 }
        END { if (seen) printf "%.15g\n", sum; exit !seen }' metrics
}

# assert_metric REGEX CONDITION: an awk condition on that sum, which is x.
assert_metric() {
    local value

    value=$(metric "$1") || fail "no series matches $1" || return
    awk -v x="$value" "BEGIN { exit !($2) }" || fail "expected $2 of $1, which is $value"
}

# true_count OPERATION FILE...: the sum over the actor workload's truths.
true_count() {
    awk -v name="$1" '$1 == "all" && $2 == name { sum += $3 } END { print sum + 0 }' "${@:2}"
}
