#!/usr/bin/env bats
# Debug info that is not in the running file: separate debug files, servers and twins.

load helpers

WHOLE=$WORKLOADS/actors-gcc-O2

# compile FOLDER OUTPUT FLAG...: builds the actor workload from the sources in that folder.
compile() {
    gcc -O2 -std=gnu11 -D_GNU_SOURCE -pthread "${@:3}" -o "$2" "$1"/*.c -lm
}

# copy_sources FOLDER STATEMENT: adds a first function, whose size shifts all the code after it.
copy_sources() {
    mkdir -p "$1"
    cp "$E2E"/../workloads/actors/* "$1"
    echo "const char *build_path(void) { $2; return __FILE__; }" >"$1/0.c"
}

setup_file() {
    local here=$BATS_FILE_TMPDIR/here there=$BATS_FILE_TMPDIR/a/much/longer/path/to/the/sources

    cd "$BATS_FILE_TMPDIR" || return
    copy_sources "$here" ''
    copy_sources "$there" '__asm__(".fill 192, 1, 0x90")'
    compile "$here" running
    compile "$here" running-no-pie -fno-pie -no-pie
    compile "$there" twin -g
    compile "$there" twin-no-pie -g -fno-pie -no-pie
    sed -i '/^static void Fragile_handle_Add/,/^{/s/^{/{ __asm__("nop");/' "$there/mix.c"
    compile "$there" stale-twin -g
    strip -o stripped running
}

# split_off PROGRAM [OBJCOPY_OPTION...]: leaves a stripped `app`, and `app.debug`.
split_off() {
    objcopy --only-keep-debug "${@:2}" "$1" app.debug
    strip -o app "$1"
}

build_id() {
    readelf -n "$1" | awk '/Build ID/ { print $3 }'
}

# run_mix PROGRAM [AEPROF_OPTION...]
run_mix() {
    profile "${@:2}" -- "$1" --messages 200000 --truth truth mix
}

sites() {
    timeout 20 "$AEPROF" probes "$@" | awk '$2 ~ /^0x/'
}

# has_all_sites ARGUMENT...: they are those of the program before its debug info was split off.
has_all_sites() {
    diff <(sites "$WHOLE") <(sites "$@")
    sites "$WHOLE" | grep -q 'mailbox_send.*inlined'
}

has_no_sites() {
    timeout 20 "$AEPROF" probes "$@" >listing
    grep -q 'nothing to probe' listing
}

assert_note() {
    assert_json .notes "any(test(\"$1\"))"
}

# serve FILE: sets `server`, and points DEBUGINFOD_URLS at it.
serve() {
    install -D "$1" "served/buildid/$(build_id "$1")/debuginfo"
    in_background python3 -u -m http.server --bind 127.0.0.1 --directory served 0 >server.log 2>&1
    server=$!
    wait_until grep -q port server.log
    DEBUGINFOD_URLS=$(grep -o 'http://127.0.0.1:[0-9]*' server.log)
    export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
}

@test "a stripped program with a compressed debuglink file is counted exactly" {
    split_off "$WHOLE" --compress-debug-sections=zlib
    objcopy --add-gnu-debuglink=app.debug app
    run_mix ./app
    assert_truth exact
}

@test "a debuglink file is found in .debug, and through a link to the program" {
    split_off "$WHOLE"
    objcopy --add-gnu-debuglink=app.debug app
    mkdir .debug bin
    mv app.debug .debug
    ln -s ../app bin/app
    has_all_sites bin/app
}

@test "without a build ID, a debuglink file must have the right checksum" {
    objcopy --remove-section .note.gnu.build-id "$WHOLE" whole
    split_off whole
    objcopy --add-gnu-debuglink=app.debug app
    has_all_sites app
    echo >>app.debug
    has_no_sites app
}

@test "a debuglink that leads to another build, a FIFO or a device is passed over" {
    split_off "$WHOLE"
    objcopy --add-gnu-debuglink=app.debug app
    cp "$BATS_FILE_TMPDIR/twin" app.debug
    has_no_sites app
    rm app.debug && mkfifo app.debug
    has_no_sites app
    ln -sf /dev/zero app.debug
    has_no_sites app
}

@test "a debug file is found by build ID in the target's own root" {
    local id target

    split_off "$WHOLE"
    id=$(build_id app)
    # The link is absolute, and leads nowhere outside the target's mount namespace.
    in_background unshare --mount sh -ec "mount -t tmpfs none /usr/lib/debug; cd /usr/lib/debug
        cp '$PWD/app.debug' .; mkdir -p .build-id/${id:0:2}
        ln -s /usr/lib/debug/app.debug .build-id/${id:0:2}/${id:2}.debug
        exec '$PWD/app' --wait mix" >output
    target=$!
    wait_until grep -q ready output
    has_no_sites app
    diff <(sites "$WHOLE" | awk '{ print $1, $2 }') <(sites -p "$target" | awk '{ print $1, $2 }')
}

@test "libc's debug file is opened for names, but not to look for operations" {
    local target

    in_background "$WHOLE" --wait mix >output
    target=$!
    wait_until grep -q ready output
    traced -o calls -e trace=%file "$AEPROF" probes -p "$target" >listing
    grep -q mailbox_send listing
    [ "$(grep -c -e /usr/lib/debug -e libdebuginfod calls)" -eq 0 ]
    sites -p "$target" -f _int_malloc | grep -q _int_malloc
}

@test "a stripped runtime library is counted exactly from its debug file" {
    cp "$WORKLOADS/actors-shared" .
    objcopy --only-keep-debug "$WORKLOADS/libactors.so" library.debug
    objcopy --strip-all --add-gnu-debuglink=library.debug "$WORKLOADS/libactors.so" libactors.so
    run_mix ./actors-shared
    assert_truth exact
}

@test "debug info that dwz has shared is read, and is not used without the shared part" {
    cp "$WHOLE" app
    cp "$WHOLE" other
    dwz --multifile common.debug --relative app other
    has_all_sites app
    rm common.debug && mkfifo common.debug
    run_mix ./app
    assert_truth exact_or_withheld
    assert_note 'dwz file that it names is missing'
}

@test "split DWARF is read, unless a .dwo file is not a regular file" {
    compile "$BATS_FILE_TMPDIR/here" app -g -gsplit-dwarf
    run_mix ./app
    assert_truth exact
    rm app-mix.dwo && mkfifo app-mix.dwo
    run_mix ./app
    assert_truth exact_or_withheld
    assert_note 'dwo file is missing'
}

@test "debuginfod supplies a debug file" {
    split_off "$WHOLE"
    has_no_sites app
    serve app.debug
    run_mix ./app
    assert_truth exact
}

@test "a debuginfod server that never answers does not hold up the run" {
    split_off "$WHOLE"
    serve app.debug
    kill -STOP "$server"
    timeout 20 "$AEPROF" --json profile.json -- ./app --messages 200000 mix >stdout 3>&-
    assert_note 'server is too slow'
}

@test "--debug-file takes a debug file with the same build ID" {
    split_off "$WHOLE"
    has_all_sites --debug-file "$BATS_FILE_TMPDIR/twin" --debug-file app.debug app
}

@test "a twin at shifted addresses gives exact counts, and what differs is named" {
    cd "$BATS_FILE_TMPDIR"
    [ "$(nm running | grep Sink_step)" != "$(nm twin | grep Sink_step)" ]
    cd "$BATS_TEST_TMPDIR"
    run_mix "$BATS_FILE_TMPDIR/running" --debug-file "$BATS_FILE_TMPDIR/twin"
    assert_truth exact
    assert_note 'in 1 of .* not used for: build_path[.]'
}

@test "a twin serves a stripped program, and one with fixed addresses" {
    run_mix "$BATS_FILE_TMPDIR/stripped" --debug-file "$BATS_FILE_TMPDIR/twin"
    assert_truth exact
    run_mix "$BATS_FILE_TMPDIR/running-no-pie" --debug-file "$BATS_FILE_TMPDIR/twin-no-pie"
    assert_truth exact
}

@test "a running program without debug info is counted exactly with its twin" {
    local target profiler

    in_background "$BATS_FILE_TMPDIR/running" --wait --truth truth mix >output
    target=$!
    wait_until grep -q ready output
    in_background "$AEPROF" --json profile.json --patch --debug-file "$BATS_FILE_TMPDIR/twin" \
        -p "$target" >stdout 2>progress
    profiler=$!
    wait_until grep -q attached progress
    kill -USR1 "$target"
    wait_until grep -q 'done' output
    kill -TERM "$profiler" && wait "$profiler"
    kill -USR2 "$target" && wait "$target"
    assert_truth exact
}

@test "a copy in a function that differs from the twin makes a lower bound" {
    for program in running stripped; do
        run_mix "$BATS_FILE_TMPDIR/$program" --debug-file "$BATS_FILE_TMPDIR/stale-twin"
        assert_truth exact_or_withheld
        assert_json 'operation("mailbox_receive").count' '.kind == "lower_bound" and .value > 0'
        assert_note 'not used for: .*Fragile_step'
    done
}

@test "the report names a file that fits nothing, and offers --debug-file" {
    run_mix "$BATS_FILE_TMPDIR/running" --debug-file "$WORKLOADS/actors-clang-O0"
    assert_truth exact_or_withheld
    assert_note 'actors-clang-O0 was not used'
    assert_json .missing 'any(.why | test("--debug-file"))'
}

@test "a file with the right build ID that adds nothing is named too" {
    "$AEPROF" probes --debug-file "$WORKLOADS/actors-plain" "$WORKLOADS/actors-plain" >sites
    tr -s '\n ' ' ' <sites | grep -q 'actors-plain was not used'
}

@test "a debug file that cannot be used is refused in one line, before the command starts" {
    echo text >text
    mkfifo fifo
    for file in missing text fifo "$BATS_FILE_TMPDIR/stripped"; do
        run timeout 20 "$AEPROF" --debug-file "$file" -- touch started
        [ "$status" -eq 125 ]
        [ "${#lines[@]}" -eq 1 ]
        [[ $output == *"--debug-file: "*"$file"* ]]
        [ ! -e started ]
    done
}
