#!/bin/bash
# Runs two agents for a long time, one with -p and one with --cgroup, each on a light service that
# keeps being restarted. It scrapes them as a fleet would, and shows what they use and count.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

readonly LIFE=20 RATE=${SERVE_RATE:-1000} ROWS=10
LIVES=$(calculate "int(${SERVE_MINUTES:-30} * 60 / $LIFE)")
CGROUP=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET) || die "cgroup v2 is not mounted"
readonly LIVES CGROUP=$CGROUP/aeprof-bench-$$

# start_service KIND: each agent has its own copy, so it can take no other process for a restart.
start_service() {
    (
        [[ $1 != cgroup ]] || echo "$BASHPID" >"$CGROUP/cgroup.procs"
        exec "$PWD/service" --workers 1 --seconds $LIFE --poisson --rate "$RATE" --truth - service >>lives
    ) &
    service=$!
}

get() {
    curl --silent --show-error --fail --noproxy '*' --max-time 60 --header @authorization "$url$1"
}

# scrape PATH PAUSE
scrape() {
    while [[ ! -e stop ]]; do
        if get "$1" >/dev/null 2>>failures; then echo "$1" >>scrapes; else sleep 1; fi
        sleep "$2" &
        wait $!
    done
}

family_of() {
    local child

    echo "$1"
    for child in $(pgrep --parent "$1"); do family_of "$child"; done
}

# Prints the moment, and the CPU seconds, resident MB, descriptors and number of the agent's processes.
look() {
    local pid

    for pid in $(family_of "$agent"); do
        echo "$(sed 's/.*) //' "/proc/$pid/stat") $(find "/proc/$pid/fd" -mindepth 1 | wc -l)"
    done | awk -v now="$EPOCHREALTIME" -v tick="$(getconf CLK_TCK)" -v page="$(getconf PAGESIZE)" '
        { cpu += $12 + $13 + $14 + $15; pages += $22; descriptors += $NF }
        END { print now, cpu / tick, pages * page / 1e6, descriptors, NR }'
}

start_agent() {
    local target=(-p "$service")

    [[ $1 != cgroup ]] || target=(--cgroup "$CGROUP")
    head -c 24 /dev/urandom | base64 >token
    echo "Authorization: Bearer $(cat token)" >authorization
    "$AEPROF" serve --listen 127.0.0.1:0 --token-file token "${target[@]}" >output 2>errors &
    agent=$!
    await "$agent" grep -q 'listening on' errors || die "aeprof serve failed: $(cat errors)"
    url=$(grep -o 'http://[0-9.:]*' errors)
    get /metrics >/dev/null
}

# No life waits for the agent. Each is looked at halfway.
watch() {
    local service agent url life scrapers=()

    umask 077
    cp "$WORKLOADS/actors-gcc-O2" service
    touch scrapes failures
    start_service "$1"
    await "$service" test "/proc/$service/exe" -ef service
    start_agent "$1"
    in_background . scrape /metrics 15
    scrapers+=($!)
    in_background . scrape '/debug/pprof/profile?seconds=10' 0
    scrapers+=($!)
    look >looks
    for ((life = 1; life <= LIVES; life++)); do
        ((life == 1)) || start_service "$1"
        sleep $((LIFE / 2))
        kill -0 "$agent" 2>/dev/null || die "aeprof serve ended in life $life: $(cat errors)"
        look >>looks
        wait "$service" || die "the service failed"
    done
    touch stop
    wait "${scrapers[@]}"
    get /metrics >metrics
    kill "$agent"
    wait "$agent" || die "aeprof serve failed: $(cat errors)"
}

report() {
    echo "aeprof serve $2"
    awk -v every=$(((LIVES + ROWS - 1) / ROWS)) -v last=$((LIVES + 1)) '
        NR == 1 { start = then = $1; first = used = $2
            print "  minute   resident  descriptors  processes  CPU since the row above" }
        NR == 2 || NR == last || NR > 2 && (NR - 1) % every == 0 {
            printf "  %6.1f %7.1f MB %12d %10d %7.2f%% of a core\n", ($1 - start) / 60, $3, $4, $5,
                100 * ($2 - used) / ($1 - then)
            then = $1; used = $2 }
        END { printf "  CPU: %.2f%% of a core, after %.2f s to start\n", 100 * (used - first) / (then - start),
            first }' "$1/looks"
    awk -v truth="$(awk '$1 == "all" && $2 == "actor_step" { n += $3 } END { print n }' "$1/lives")" '
        /^aeprof_operations_total\{operation="actor_step"/ { split($1, words, "\"")
            sum += $2; kinds = kinds sprintf("%s%.0f %s", kinds ? ", " : "", $2, words[4]) }
        END { printf "  Steps: %.0f of a true %.0f, %+.3f%% (%s)\n", sum, truth, 100 * (sum / truth - 1),
            kinds ? kinds : "withheld" }' "$1/metrics"
    echo "  Scrapes: $(wc -l <"$1/scrapes") answered, $(wc -l <"$1/failures") failed"
    sort "$1/failures" | uniq -c
}

need curl
((LIVES > 0)) || die "SERVE_MINUTES must allow for one life of $LIFE s"
mkdir pid cgroup "$CGROUP"
trap 'clean_up; rmdir "$CGROUP"' EXIT
echo "Two services of $RATE messages a second, each started $LIVES times for $LIFE s"
in_background pid watch pid
in_background cgroup watch cgroup
wait -n
wait -n
report pid "-p PID"
report cgroup "--cgroup PATH"
