# shellcheck shell=bash
# A target that is started first, and an aeprof that attaches to it.

# start_target COMMAND...: sets `target`.
start_target() {
    in_background "$@" >output
    target=$!
    wait_until grep -q ready output
}

# attach OPTION...: sets `profiler`.
attach() {
    : >progress
    in_background "$AEPROF" --json profile.json -p "$target" "$@" >stdout 2>progress
    profiler=$!
    wait_until grep -q attached progress
}

detach() {
    kill -TERM "$profiler"
    wait "$profiler"
}

assert_target_is_well() {
    runs_freely "$target"
    kill -TERM "$target"
    wait "$target"
}
