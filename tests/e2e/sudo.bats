#!/usr/bin/env bats
# Under sudo, the command and the outputs belong to the user who asked.

load helpers

USER_ID=65534

# The user must be able to reach the folder and the programs.
setup() {
    PLACE=$(mktemp -d)
    cd "$PLACE" || return
    cp "$WORKLOADS"/{actors-gcc-O2,follow,libplugin.so} .
    mkdir -m 755 roots
    echo secret >roots/victim
    chown "$USER_ID:$USER_ID" .
    export SUDO_UID=$USER_ID SUDO_GID=$USER_ID
}

teardown() {
    rm -rf "$PLACE"
}

@test "the command has the user's IDs, groups and names, and no capabilities" {
    local name home

    IFS=: read -r name _ _ _ _ home _ < <(getent passwd "$USER_ID")
    setpriv --groups 0,4 --inh-caps +bpf --ambient-caps +bpf \
        "$AEPROF" -q -- sh -c 'id -G; env; cat /proc/self/status' >stdout
    grep -x "$(id -G "$name")" stdout
    [[ $(grep -Ec "^[UG]id:(\s+$USER_ID){4}$" stdout) == 2 ]]
    [[ $(grep -Ec '^Cap(Inh|Prm|Eff|Amb):\s+0+$' stdout) == 4 ]]
    [[ $(grep -Ecx "HOME=$home|USER=$name|LOGNAME=$name|SUDO_.*" stdout) == 3 ]]
}

@test "the command has no descriptor of aeprof" {
    ls /proc/self/fd >expected
    "$AEPROF" -q --csv out.csv -- ls /proc/self/fd >found
    diff expected found
}

# bats test_tags=vm
@test "counts are exact in the user's command and its descendants" {
    profile -- sh -c './actors-gcc-O2 --messages 300000 --truth truth ring; true'
    assert_truth exact 'actor_step|mailbox_send'
    profile --func counted_call -- ./follow fork 3000000
    assert_count counted_call "$(printed calls)"
}

@test "a new file is the user's, and an old one keeps its owner" {
    install -m 640 -o 1 -g 1 /dev/null old.json
    "$AEPROF" -q --csv new.csv --json old.json -- true
    [[ $(stat -c %u:%g new.csv) == "$USER_ID:$USER_ID" ]]
    [[ $(stat -c %u:%g:%a old.json) == 1:1:640 && -s old.json ]]
}

@test "a file where only root may write stays root's" {
    "$AEPROF" -q --csv roots/out.csv -- true
    [[ $(stat -c %u roots/out.csv) == 0 && -s roots/out.csv ]]
}

@test "no link redirects a write" {
    ln -s roots/victim soft
    ln -s roots folder
    chown -h "$USER_ID" soft folder
    ln roots/victim hard
    for path in soft folder/victim; do
        run "$AEPROF" -q --csv "$path" -- true
        [[ $status == 125 && $output == *'symbolic link'* ]]
    done
    "$AEPROF" -q --csv hard --json late -- ln -s roots/victim late
    [[ $(cat roots/victim) == secret && -s hard && ! -L late ]]
}

@test "without SUDO_UID the command is root's, and a bad one is refused" {
    [[ $(env -u SUDO_UID "$AEPROF" -q -- id -u) == 0 ]]
    for id in '' -1 4294967295 12x; do
        run env SUDO_UID="$id" "$AEPROF" -q -- touch ran
        [[ $status == 125 && $output == *SUDO_UID* && ! -e ran ]]
    done
}
