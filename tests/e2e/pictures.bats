#!/usr/bin/env bats
# --svg, --flame-chart, --html, --source and --open. tests/browser has what Chromium does.

load helpers

USER_ID=65534

# The user of the tests under sudo must be able to reach the folder.
setup() {
    PLACE=$(mktemp -d)
    cd "$PLACE" || return
    chown "$USER_ID" .
    cp "$E2E/../workloads/phases.c" .
    gcc -O1 -g -o phases phases.c
}

teardown() {
    rm -rf "$PLACE"
}

browse() {
    timeout -s KILL 120 node "$E2E/../browser/pictures.mjs" "$1" 3>&-
}

@test "the page and the pictures zoom, search and filter a program with two phases" {
    "$AEPROF" -q --off-cpu -f first_phase --source --html phases.html --json phases.json \
        --svg phases.svg --flame-chart chart.svg -- ./phases >phases.out
    browse phases
}

@test "the page of a recording shows operations, actors and their messages" {
    "$AEPROF" -q --actors -o actors.aeprof -- "$WORKLOADS/actors-gcc-O2" --rate 500 --seconds 0.4 service
    "$AEPROF" report -q --html actors.html --json actors.json actors.aeprof
    browse actors
}

@test "names stay text, and an empty profile says how to get more" {
    local name=$'</script><img src=x>"\'&amp;]]><!--\xff\x1b\xe2\x80\xae'

    objcopy --strip-debug --redefine-sym "first_phase=$name" phases
    "$AEPROF" -q --html names.html --svg names.svg -- ./phases "$name"
    "$AEPROF" -q -F 1 --html empty.html -- true
    browse names
}

@test "--source reads only on request, only regular files, and only what the user may" {
    local as_user=(env "SUDO_UID=$USER_ID" "SUDO_GID=$USER_ID" "$AEPROF" report -q --html -)

    "$AEPROF" -q -o run.aeprof -- ./phases
    chmod a+r run.aeprof
    "${as_user[@]}" --source run.aeprof >readable
    "${as_user[@]}" run.aeprof >unasked
    chmod 600 phases.c
    "${as_user[@]}" --source run.aeprof >private
    rm phases.c
    mkfifo -m 666 phases.c
    timeout -s KILL 20 "${as_user[@]}" --source run.aeprof >pipe
    [[ $(grep -l 'the hot line' readable unasked private pipe) == readable ]]
}

@test "--open runs xdg-open as the invoking user, and never as root" {
    # shellcheck disable=SC2016 # the script expands these
    printf '#!/bin/sh\necho "$(id -u) $1" >>opened\n' >xdg-open
    chmod 755 xdg-open
    export PATH=$PLACE:$PATH
    "$AEPROF" -q --html root.html --open -- true 2>stderr
    grep -F "open $PLACE/root.html" stderr
    SUDO_UID=$USER_ID SUDO_GID=$USER_ID "$AEPROF" -q --html user.html --open -- true
    wait_until test -s opened
    [[ $(<opened) == "$USER_ID $PLACE/user.html" ]]
    run "$AEPROF" --open -- true
    [[ $status == 125 && $output == *"add --html FILE"* ]]
}
