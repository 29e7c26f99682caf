#!/bin/sh
# Runs both main commands of AEPROF on ./app, the actor workload. It needs only a shell.
# Each of the folders `launched` and `attached` gets aeprof's figures and the workload's truth.
set -eu

aeprof=${1:?usage: $0 AEPROF}

await() {
    for _ in $(seq 600); do
        grep -qs "$1" "$2" && return
        sleep 0.1
    done
    echo "$2 never said '$1':" && cat "$2" && return 1
}

mkdir -m 777 launched attached
"$aeprof" --csv launched/out.csv --json launched/profile.json --folded launched/profile.folded \
    -- ./app --pin --messages 300000 --truth launched/truth mix >launched/stdout

./app --wait --rate 10 --seconds 2 --truth attached/truth service >attached/output &
app=$!
await ready attached/output
"$aeprof" --json attached/profile.json -p "$app" >attached/stdout 2>attached/progress &
await attached attached/progress
kill -USR1 "$app"
await 'done' attached/output
kill -USR2 "$app"
wait $!
