#!/usr/bin/env bats
# The command line: options, exit statuses, where outputs go, and signals.

bats_require_minimum_version 1.5.0
load helpers

# refuses STATUS REGEX ARGUMENT...: one line on standard error, and no command was run.
refuses() {
    local status=0

    "$AEPROF" "${@:3}" >stdout 2>stderr || status=$?
    [[ $status == "$1" && ! -s stdout && ! -e ran && $(wc -l <stderr) == 1 &&
        $(cat stderr) =~ ^aeprof:.*$2.*\; ]] ||
        fail "aeprof ${*:3} exited with $status and said:" "$(cat stdout stderr)"
}

# listener ACTION: a script that logs each signal, does ACTION, and else runs until `stop` exists.
listener() {
    cat >listener <<SCRIPT
for name in INT TERM HUP; do trap "echo \$name >>signals; $1" \$name; done
echo \$\$ >ready
while [ ! -e stop ] && [ \$SECONDS -lt 20 ]; do sleep 0.05; done
exit 0
SCRIPT
}

# Starts the listener under aeprof. A background job ignores SIGINT unless it is told otherwise.
start_listener() {
    listener "$1"
    in_background env --default-signal=INT "$AEPROF" "${@:2}" -- bash listener >stdout 2>stderr
    profiler=$!
    wait_until test -s ready
}

assert_ends_with() {
    local status=0

    wait "$profiler" || status=$?
    [[ $status == "$1" ]] || fail "aeprof exited with $status:" "$(cat stderr)"
    grep -q 'About This Run' stdout
}

stop_listener() {
    touch stop
    wait_until bash -c "! grep -qs '^State:.[RSDt]' /proc/$(cat ready)/status"
}

@test "the manual has every option of --help" {
    "$AEPROF" --version | grep -Eqx 'aeprof [0-9.]+'
    { "$AEPROF" --help && "$AEPROF" serve --help; } | grep -Eo -- '--[a-z][a-z-]+' >options
    grep -qx -- --folded options
    while read -r option; do
        grep -q -- "$option" "$E2E"/../../docs/{usage,serve}.md
    done <options
}

@test "a bad command line is refused in one line, before anything runs" {
    refuses 125 'nothing to profile'
    refuses 125 'nothing to profile' --
    refuses 125 'unexpected argument' touch ran
    refuses 125 'Unknown option' --bogus -- touch ran
    refuses 125 'cannot be combined' -p $$ -- touch ran
    refuses 125 'no process 2147483647' -p "$$,2147483647"
    for number in '' 0 -1 +1 ' 1' 1x 0x10 1e3 nan inf 1.2.3 99999999999999999999; do
        for option in -d -F --budget; do
            refuses 125 'cannot be' "$option" "$number" -- touch ran
        done
        refuses 125 '' -p "$number"
    done
    refuses 125 'both write' --csv - --json /dev/stdout -- touch ran
    refuses 125 'both write' --csv out --json ./out -- touch ran
}

@test "an unwritable output is refused before anything runs, and its name stays text" {
    refuses 125 'No such file' --csv nowhere/out.csv -- touch ran
    refuses 125 'Is a directory' --json . -- touch ran
    refuses 125 'Bad file' --json /dev/fd/97 -- touch ran
    refuses 125 'x1b\[2J\\x0a' --csv $'\e[2J\n\xff/out' -- touch ran
}

@test "the exit status is the command's, or that of env" {
    run -7 "$AEPROF" -- sh -c 'exit 7'
    run -139 "$AEPROF" -- sh -c 'ulimit -c 0; kill -SEGV $$'
    refuses 127 'cannot run' -- ./absent
    touch plain
    refuses 126 'cannot run' -- ./plain
}

@test "the command inherits no descriptor and no signal setting of ours" {
    ls /proc/self/fd >expected
    "$AEPROF" -q --csv out.csv --json /dev/null -- ls /proc/self/fd >actual
    diff expected actual
    nohup grep -E 'Sig(Blk|Ign)' /proc/self/status >expected
    nohup "$AEPROF" -q -- grep -E 'Sig(Blk|Ign)' /proc/self/status >actual
    diff expected actual
}

@test "an output on standard output moves the report to standard error" {
    "$AEPROF" --json - -- true >profile.json 2>stderr
    assert_json .version '. == 1'
    grep -q 'Performance Summary' stderr
    "$AEPROF" -q --csv /dev/stdout -- true >stdout 2>stderr
    [[ $(cat stdout stderr) == core,operation,count,total_cycles,avg_cycles ]]
}

@test "a FIFO is written in place" {
    mkfifo fifo
    in_background cp fifo copy
    "$AEPROF" -q --csv fifo -- true
    wait "$!"
    [[ -p fifo && $(cat copy) == core,* ]]
}

@test "a full disk or a closed pipe is an error, and the other outputs are written" {
    run -125 "$AEPROF" -q --csv /dev/full --json profile.json -- true
    [[ $output == *'No space left'* && -s profile.json ]]
    { "$AEPROF" -- sh -c 'until [ -e closed ]; do sleep 0.02; done' 2>stderr || echo $? >code; } |
        { exec <&-; touch closed; }
    [[ $(cat code) == 125 ]]
    grep -q 'Broken pipe' stderr
}

@test "a file stays until the new one is whole, and nothing else is left" {
    mkdir out
    echo old >out/file
    chown 12345 out/file
    chmod 640 out/file
    # The JSON outgrows this limit, which the command sets on its parent.
    # shellcheck disable=SC2016
    run -125 "$AEPROF" -q --json out/file -- sh -c 'prlimit --pid $PPID --fsize=100'
    [[ $(ls -A out) == file && $(cat out/file) == old ]]

    start_listener : --json out/file
    kill -KILL "$profiler"
    stop_listener
    [[ $(ls -A out) == file && $(cat out/file) == old ]]

    "$AEPROF" -q --csv out/file -- true
    [[ $(ls -A out) == file && $(cat out/file) == core,* ]]
    [[ $(stat -c %u:%a out/file) == 12345:640 ]]
}

@test "a symbolic link does not redirect a write" {
    mkdir private
    echo old >private/file
    ln -s private/file link
    refuses 125 'symbolic link' --csv link -- touch ran
    ln -s private folder
    "$AEPROF" -q --csv folder/ours -- true
    chown -h 12345 folder
    refuses 125 'symbolic link' --csv folder/file -- touch ran
    "$AEPROF" -q --csv late -- ln -s private/file late
    [[ $(cat private/file) == old && -s private/ours && ! -L late ]]
}

# bats test_tags=vm
@test "a signal sent to aeprof reaches the command once, and the report is written" {
    for name in INT TERM HUP; do
        rm -f ready signals
        start_listener 'exit 9'
        kill "-$name" "$profiler"
        assert_ends_with 9
        [[ $(cat signals) == "$name" ]]
    done
}

@test "a command that ignores the signal does not hold up the report" {
    start_listener :
    kill -TERM "$profiler"
    assert_ends_with 143
    grep -q "still runs as PID $(cat ready)" stderr
    stop_listener
}

@test "the terminal's Ctrl-C is not sent a second time" {
    listener 'sleep 0.2; touch stop'
    { wait_until test -s ready && printf '\003' && wait_until test -s out.csv; } |
        SHELL=/bin/sh script -qec "exec env --default-signal=INT '$AEPROF' --csv out.csv \
            -- bash listener" /dev/null >stdout
    [[ $(cat signals) == INT ]]
    grep -q 'About This Run' stdout
}

@test "--duration reports on time, and the command runs on to its own end" {
    start_listener : -d 0.2 --json profile.json
    wait_until test -s profile.json
    kill -0 "$(cat ready)"
    touch stop
    assert_ends_with 0
    [[ ! -e signals ]]
}

@test "Ctrl-C ends an attached run and leaves the target alone" {
    in_background sleep 30
    target=$!
    in_background "$AEPROF" -p "$target,$target" >stdout 2>stderr
    profiler=$!
    wait_until grep -q attached stderr
    kill -INT "$profiler"
    assert_ends_with 0
    kill -0 "$target"
}

@test "probes lists sites and what is missing, and refuses a file that is not ELF" {
    "$AEPROF" probes -f record__main -f 'no_such_*' "$AEPROF" >listing
    address=$(nm "$AEPROF" | sed -n 's/^0*\(.*\) T record__main$/\1/p')
    grep -Eq "^  record__main +0x$address +pass +(hot counter|uprobe) " listing
    grep -qF 'no_such_*' listing
    grep -q 'probes -p PID' listing

    in_background sleep 30
    wait_until grep -q 'libc' "/proc/$!/maps"
    "$AEPROF" probes -f clock_nanosleep -p "$!" | grep -Eq '^  clock_nanosleep .* uprobe[, ]'

    echo text >plain
    refuses 125 ELF probes plain
    refuses 125 'one target' probes
}
