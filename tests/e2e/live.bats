#!/usr/bin/env bats
# The live view, in a real terminal, and what takes its place without one: signals and progress.

load helpers

ACTORS=$WORKLOADS/actors-gcc-O2
SERVICE="$ACTORS --rate 2000 --seconds 60 service"

terminal() {
    tmux -u -f /dev/null -S "$BATS_TEST_TMPDIR/tmux" "$@" 3>&-
}

# Its shell passes the hang-up on to what it runs.
teardown() {
    terminal kill-server 2>/dev/null || true
    # shellcheck disable=SC2154 # in_background sets it
    kill "${started[@]}" 2>/dev/null || true
}

# open_terminal COMMAND: types it into a shell, between two looks at the terminal's modes.
open_terminal() {
    terminal new-session -d -x 80 -y 24 "env LC_ALL=C.UTF-8 HISTFILE= TMPDIR=$PWD bash --norc"
    terminal send-keys "stty -g >before; $1; echo \$? >status; stty -g >after" Enter
}

has() {
    terminal capture-pane -p "${@:2}" | grep -Eq -- "$1"
}

shows() {
    wait_until has "$@" || fail "$(terminal capture-pane -p)"
}

assert_restored() {
    wait_until test -s after
    cmp before after
    [[ $(terminal display-message -p '#{alternate_on} #{cursor_flag}') == '0 1' ]]
}

# Leaves aeprof's ID in $profiler, with the workload waiting for SIGUSR1 in $target.
start_waiting_workload() {
    in_background "$AEPROF" --json profile.json "$@" -- \
        "$ACTORS" --wait --messages 200000 --truth truth ring >stdout 2>stderr
    profiler=$!
    wait_until grep -q ready stdout
    target=$(pgrep -P "$profiler" actors)
}

run_workload() {
    kill -USR1 "$target"
    wait_until grep -q 'done' stdout
}

end_workload() {
    kill -USR2 "$target"
    wait "$profiler"
}

@test "the view shows the true rate, saves, and ends with the report" {
    open_terminal "$AEPROF --live --json profile.json -- $SERVICE"
    shows '^ +all +mailbox_receive +(1\.[6-9]|2\.[0-4])[0-9]k'
    shows '^ +[0-9]+ +mailbox_receive'
    shows 'count/s +cycles/op +CPU +misses/s'
    shows 'all +mailbox_send +[0-9.k]+ +(n/a|~[0-9.]+) +(n/a|~[0-9.]+%) +0$'
    shows 'q end command +p pause +r reset +s save'
    shows 'Cost: +sampling ~'
    terminal send-keys s
    shows 'saved .* to profile.json'
    assert_json 'operation("actor_step").count' '.value > 0'
    terminal send-keys q
    assert_restored
    shows 'Performance Summary' -S -200
    [[ $(cat status) == 143 ]]
}

@test "pausing keeps the figures, and a reset forgets them" {
    open_terminal "$AEPROF --live --csv out.csv -- $SERVICE"
    shows 'all +actor_step'
    terminal send-keys p s
    shows 'PAUSED'
    wait_until test -s out.csv
    mv out.csv paused.csv
    grep actor_step paused.csv
    sleep 0.3
    terminal send-keys s
    wait_until test -s out.csv
    diff <(cut -d, -f1-3 paused.csv) <(cut -d, -f1-3 out.csv)
    rm out.csv
    terminal send-keys r s
    wait_until test -s out.csv
    [[ $(wc -l <out.csv) == 1 ]]
    terminal send-keys p
    shows 'all +actor_step'
}

@test "with no output asked for, saving names a file" {
    open_terminal "$AEPROF --live -- sleep 60"
    shows 'No operation ran'
    terminal send-keys s
    shows 'saved .* to aeprof-[0-9-]+\.txt'
    grep 'About This Run' aeprof-*.txt
}

@test "the view scrolls, and survives any size and Ctrl-Z" {
    open_terminal "$AEPROF --live -- $SERVICE"
    shows 'all +actor_step'
    terminal resize-window -x 1 -y 1
    terminal send-keys Down NPage
    sleep 0.2
    terminal resize-window -x 80 -y 5
    terminal send-keys Home
    shows ' 1-2/[0-9]+$'
    terminal send-keys Down
    shows ' 2-3/[0-9]+$'
    terminal send-keys C-z
    shows Stopped
    [[ $(terminal display-message -p '#{alternate_on}') == 0 ]]
    terminal resize-window -x 120 -y 50
    terminal send-keys 'clear; fg' Enter
    shows '^.{100,}last [0-9.]+ s of'
    terminal send-keys C-c
    shows 'About This Run'
}

@test "the command's output is held back, and names stay text" {
    printf '%s\n' 'echo first; printf "\033[2Jlast\n" >/dev/stderr; cat' \
        'until [ -e stop ]; do sleep 0.05; done' >$'a\e[2J\xff'
    open_terminal "$AEPROF -q --live -- sh a*"
    shows '^aeprof: sh a\\x1b\[2J'
    shows '^Output: \\x1b\[2Jlast'
    terminal pipe-pane "cat >$PWD/printed"
    touch stop
    assert_restored
    wait_until grep -q first printed
    [[ $(cat status) == 0 ]]
}

@test "a command that prints outlives a killed aeprof" {
    # shellcheck disable=SC2016 # the script expands it
    echo 'echo $PPID >profiler; until [ -e stop ]; do sleep 0.05; done; echo alive' >script
    open_terminal "$AEPROF --live -- sh script"
    shows 'No operation ran'
    kill -KILL "$(cat profiler)"
    touch stop
    wait_until grep -qx alive aeprof-output-*
}

@test "a hang-up still writes the outputs" {
    open_terminal "$AEPROF --live --json profile.json -- $SERVICE"
    shows 'all +actor_step'
    terminal kill-server
    wait_until test -s profile.json
    assert_json 'operation("actor_step").count' '.value > 0'
}

@test "an attached run rewrites one line of progress" {
    in_background sleep 60
    open_terminal "clear; $AEPROF -p $! -d 30"
    shows '^aeprof: measuring, [2-9] s of 30 s'
    [[ $(terminal capture-pane -p | grep -c measuring) == 1 ]]
    terminal send-keys C-c
    assert_restored
    [[ $(terminal capture-pane -p -S -200 | grep -c 'measuring,') == 0 ]]
}

@test "SIGUSR1 writes the outputs so far, again and again" {
    start_waiting_workload -q --live
    kill -USR1 "$profiler"
    wait_until test -s profile.json
    assert_count actor_step 0
    rm profile.json
    run_workload
    kill -USR1 "$profiler"
    wait_until test -s profile.json
    assert_count actor_step 200001
    end_workload
    assert_truth exact actor_step
    [[ ! -s stderr ]]
}

# bats test_tags=vm
@test "SIGUSR2 leaves out what runs during the pause" {
    start_waiting_workload
    kill -USR2 "$profiler"
    wait_until grep -q paused stderr
    run_workload
    kill -USR2 "$profiler"
    wait_until grep -q resumed stderr
    end_workload
    assert_count actor_step 0
}

@test "SIGUSR2 keeps what ran before the pause" {
    start_waiting_workload
    run_workload
    kill -USR2 "$profiler"
    wait_until grep -q paused stderr
    end_workload
    assert_truth exact actor_step
}
