#!/bin/bash
# Asks aeprof and its peers how often an actor's step runs and how long it takes, and prints what
# the answers cost and how wrong they are. table.jq does the sums.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

# The probes go into a copy, which no other process runs.
readonly TARGET=$SCRATCH/steps STEP=Grinder_step
readonly TOOLS=(unprofiled again launched attached perf bpftrace funclatency uftrace macros)

# Each by_TOOL runs the program once. It leaves the program's own figures in the file `program`,
# and prints the tool's answer: the number of steps and their mean nanoseconds, or null for each.

by_unprofiled() {
    "$TARGET" "${input[@]}" >program
    echo null "$("$TARGET" 0.25 "${input[1]}" 0 bare)"
}

by_again() {
    by_unprofiled
}

# launch COMMAND...: the command starts the program.
launch() {
    metered "$@" "${input[@]}"
    mv output program
}

# attach WORD ENDING COMMAND...: the program waits until the command has printed the word. PID in an
# argument stands for its ID. An ENDING of ctrl-c is sent as soon as the program has ended.
attach() {
    local command=("${@:3}") target profiler

    "$TARGET" "${input[@]}" wait >program 2>waiting &
    target=$!
    await "$target" grep -q ready waiting
    "$BENCH/meter" accounts "$TARGET" "${command[@]//PID/$target}" >output 2>errors &
    profiler=$!
    await "$profiler" grep -q "$1" output errors || true
    kill -USR1 "$target"
    wait "$target" || die "the program failed"
    [[ $2 != ctrl-c ]] || kill "$profiler" 2>/dev/null || true
    wait "$profiler" || die "$(tail -1 errors)"
}

aeprof_answer() {
    jq --raw-output '.cycles_per_ns as $rate | .operations[] | select(.name == "actor_step")
        | def known: if .kind | IN("exact", "estimate") then .value else null end;
        "\(.count | known) \(.avg_cycles | known | if . then . / $rate else . end)"' profile.json
}

by_launched() {
    launch "$AEPROF" --quiet --json profile.json -- "$TARGET"
    aeprof_answer
}

by_attached() {
    attach attached itself "$AEPROF" --json profile.json -p PID
    aeprof_answer
}

# Samples give no count, so perf's time is divided by the program's own.
by_perf() {
    need perf
    launch "${PERF_RECORD[@]}" -- "$TARGET"
    metered perf report --input perf.data --stdio --children --no-inline --call-graph none --sort symbol
    awk -v step=$STEP -v steps="$(jq .steps program)" '/^# Event count/ { ns = $NF }
        $4 == step { print "null", $1 / 100 * ns / steps }' output
}

# What BEGIN prints comes out only once every probe is attached.
by_bpftrace() {
    need bpftrace
    attach tracing ctrl-c bpftrace -B line -p PID -e "BEGIN { print(\"tracing\"); }
        uprobe:$TARGET:$STEP /pid == PID/ { @start[tid] = nsecs; }
        uretprobe:$TARGET:$STEP /@start[tid]/ { @ns = stats(nsecs - @start[tid]); delete(@start[tid]); }"
    awk '$1 == "@ns:" { print $3 + 0, $7 / $3 }' output
}

by_funclatency() {
    need funclatency-bpfcc
    attach Tracing ctrl-c env PYTHONUNBUFFERED=1 funclatency-bpfcc -p PID "$TARGET:$STEP"
    awk '$1 == "avg" { print $NF, $6 / $NF }' output
}

by_uftrace() {
    need uftrace
    launch uftrace record --patch $STEP --no-libcall --no-event "$TARGET"
    metered uftrace report --no-pager --output-fields total,call
    awk -v step=$STEP 'BEGIN { ns["us"] = 1e3; ns["ms"] = 1e6; ns["s"] = 1e9 }
        $NF == step && $2 in ns { print $3, $1 * ns[$2] / $3 }' output
}

by_macros() {
    launch "$BENCH/steps-macros"
    awk -F, -v rate="$(jq .cycles_per_ns program)" '$2 == "actor_step" { print $3, $5 / rate }' macros.csv
}

# BCC compiles against the running kernel's headers. funclatency takes only the layout of the
# registers from them, so those of another kernel will do. Debian keeps them in two folders.
find_kernel_headers() {
    local build

    [[ ! -e /lib/modules/$(uname -r)/build && ! -e /sys/kernel/kheaders.tar.xz ]] || return 0
    build=$(printf '%s\n' /lib/modules/*/build | sort -V | tail -1)
    [[ -d $build ]] || return 0
    mkdir headers
    cp --recursive --symbolic-link --no-clobber "$build"/{include,arch} headers
    [[ ! -d ${build%/*}/source ]] ||
        cp --recursive --symbolic-link --no-clobber "${build%/*}"/source/{include,arch} headers
    export BCC_KERNEL_SOURCE=$SCRATCH/headers
}

# Appends one run to runs.json. A peer that fails gets the reason in place of its figures.
measure() {
    local count ns

    [[ ! -t 2 ]] || printf '\r\e[K%s: %s' "$title" "$1" >&2
    mkdir run
    touch run/accounts
    # Waiting for a job is the way to learn its status and have it stop at its first error.
    in_background run "by_$1" >run/answer 2>run/failure
    if wait $! && read -r count ns <run/answer; then
        jq --compact-output --slurpfile accounts run/accounts \
            "{input: \"$title\", tool: \"$1\", count: $count, ns: $ns, program: ., \$accounts}" run/program
    else
        [[ -s run/failure ]] || echo "it gave no figure for $STEP" >run/failure
        [[ $1 =~ ^(perf|bpftrace|funclatency|uftrace)$ ]] || die "$1: $(cat run/failure)"
        tail -1 run/failure | jq --raw-input --compact-output \
            "{input: \"$title\", tool: \"$1\", failure: ltrimstr(\"bench: \")}"
    fi >>runs.json
    rm -r run
    [[ ! -t 2 ]] || printf '\r\e[K' >&2
}

# compare TITLE SECONDS WORK RATE
compare() {
    local title=$1 input=("${@:2}")

    in_turns measure "${TOOLS[@]}"
}

need jq
cp "$BENCH/steps" "$TARGET"
find_kernel_headers
compare "Small: a light service" "${SMALL_SECONDS:-1.5}" 80000 1000
compare "Large: an actor at full speed" "${LARGE_SECONDS:-3.5}" 200 0
jq --raw-output --slurp --from-file "$ROOT/tests/bench/parts/table.jq" runs.json
