#!/usr/bin/env bats
# The self-contained binary. tests/install/bare.bats runs it where there are no libraries.

load helpers
load attach

NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)
# The first list of docs/staging.md.
CAPABILITIES=$(grep -Pom 1 'setcap \K\S+' "$E2E/../../docs/staging.md")

# Other users must be able to reach the folder and the programs, also while /tmp is hidden.
setup_file() {
    PLACE=$(mktemp -d -p /var/tmp)
    export PLACE
    chmod 755 "$PLACE"
}

teardown_file() {
    rm -rf "$PLACE"
}

setup() {
    cd "$(mktemp -d -p "$PLACE")" || return
    chmod 777 .
    cp "$BUILD/aeprof-static" aeprof
    cp "$WORKLOADS/actors-gcc-O2" app
    AEPROF=$PWD/aeprof
}

@test "it maps no file of this machine" {
    # shellcheck disable=SC2016 # the inner shell expands it
    "$AEPROF" -q -- sh -c 'cat /proc/$PPID/maps /proc/$PPID/comm' >found
    grep -q 'r-xp.*/memfd:libc.so' found
    [[ $(grep -c 'r-xp.* /[^m]' found) == 0 && $(tail -n 1 found) == aeprof ]]
}

@test "a command gets the environment and the descriptors that it would get alone" {
    local command=(sh -c 'env; ls /proc/self/fd') variable

    for variable in '' LD_PRELOAD=libm.so.6; do
        env -i ${variable:+"$variable"} "${command[@]}" >expected
        env -i ${variable:+"$variable"} "$AEPROF" -q -- "${command[@]}" >found
        diff expected found
    done
}

@test "under sudo, with /tmp read-only and noexec, the command runs as the user and counts are exact" {
    # shellcheck disable=SC2016 # the innermost shell expands it
    SUDO_UID=65534 SUDO_GID=65534 unshare --mount sh -ec 'mount -t tmpfs -o ro,noexec tmp /tmp
        ./aeprof -q --json profile.json -- sh -c "echo \$USER >user; exec ./app --truth truth mix"'
    assert_truth exact
    [[ $(<user) == nobody && $(stat -c %u truth) == 65534 ]]
}

@test "with setcap it counts another user's process, and a command gets no capability" {
    setcap "$CAPABILITIES" aeprof
    "${NOBODY[@]}" "$AEPROF" -q -- cat /proc/self/status >status
    [[ $(grep -Ec '^Cap(Inh|Prm|Eff|Amb):\s+0+$' status) == 4 ]]

    start_target setpriv --reuid 1 --regid 1 --clear-groups \
        ./app --wait --rate 20 --seconds 0.5 --truth truth service
    printf '#!/bin/sh\nexec %s ./aeprof "$@"\n' "${NOBODY[*]}" >as-nobody
    chmod +x as-nobody
    AEPROF=./as-nobody attach
    # shellcheck disable=SC2154 # start_target sets it
    kill -USR1 "$target"
    wait_until grep -q 'done' output
    detach
    assert_truth exact 'mailbox_send|actor_step'
}
