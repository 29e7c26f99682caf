#!/usr/bin/env bats
# The three modes of include/aeprof/profile.h, against what the marked program says it did.
# shellcheck disable=SC2154 # attach.bash sets `target`

load helpers
load attach

SOURCES=$E2E/../workloads/marked
FLAGS=(-D_POSIX_C_SOURCE=200809L -Wall -Wextra -pedantic -Werror -pthread -I "$E2E/../../include")
OPERATIONS=(mailbox_send mailbox_receive batch_send batch_receive spsc_enqueue spsc_dequeue
    queue_enqueue queue_dequeue actor_step atomic_op lock_contention idle_cycles)

# build COMPILER FLAG...: makes ./marked.
build() {
    "$@" "${FLAGS[@]}" -o marked "$SOURCES/main.c" "$SOURCES/part.c"
}

build_with_library() {
    "$@" "${FLAGS[@]}" -fPIC -shared -fvisibility=default -o libpart.so "$SOURCES/part.c"
    "$@" "${FLAGS[@]}" -o marked "$SOURCES/main.c" -L. -lpart "-Wl,-rpath,$PWD"
}

assert_counts() {
    local name

    for name in "${OPERATIONS[@]}"; do
        assert_count "$name" "$(printed "$name")" || return
    done
}

assert_misses() {
    assert_json 'operation("mailbox_send").misses' ".kind == \"exact\" and .value == $(printed full)"
    assert_json 'operation("mailbox_receive").misses' \
        ".kind == \"exact\" and .value == $(printed empty)"
}

# own OPERATION COLUMN: its sum over the rows of the program's own CSV.
own() {
    awk -F, -v name="$1" -v column="$2" '$2 == name { sum += $column }
        END { printf "%.15g\n", sum }' own.csv
}

assert_own_counts() {
    local name

    for name in "${OPERATIONS[@]}"; do
        [[ $(own "$name" 3) == "$(printed "$name")" ]] || fail "$name:" "$(cat own.csv)" || return
    done
}

@test "by default, object code is that of the source without the macros" {
    local compiler level

    mkdir with without
    cp "$SOURCES"/{part.c,marked.h} with
    sed '/^ *PROFILE_/d' "$SOURCES/part.c" >without/part.c
    sed '/^ *PROFILE_/d; s|"aeprof/profile.h"|<stdint.h>\n#include <stdio.h>|' "$SOURCES/marked.h" \
        >without/marked.h
    for compiler in gcc clang; do
        for level in -O0 -O2; do
            (cd with && "$compiler" "$level" "${FLAGS[@]}" -c part.c)
            (cd without && "$compiler" "$level" "${FLAGS[@]}" -c part.c)
            cmp with/part.o without/part.o
        done
    done
}

@test "every mode compiles without a warning, from C99 to C++" {
    local compiler mode

    for compiler in 'gcc -std=c99' 'clang -std=c99' 'clang -std=c17' 'g++ -xc++ -std=c++11' \
        'clang++ -xc++ -std=c++17'; do
        for mode in -DNEITHER -DAEPROF_MARKS -DAETHER_PROFILE; do
            $compiler "$mode" "${FLAGS[@]}" -fsyntax-only "$SOURCES/main.c"
        done
    done
}

@test "marks give exact counts and misses in a stripped program" {
    build gcc -O2 -DAEPROF_MARKS -ffunction-sections -Wl,--gc-sections
    strip marked
    profile -- ./marked mix 20000
    assert_counts
    assert_misses
    assert_json 'operation("atomic_op").total_cycles' '.kind == "absent"'
}

@test "marks survive LTO, COMDAT groups and both linkers" {
    local compiler

    for compiler in 'g++ -xc++ -O2' 'gcc -O3 -flto' 'clang++ -xc++ -O2 -fuse-ld=lld' \
        'clang -O3 -flto -fuse-ld=lld'; do
        # shellcheck disable=SC2086 # it is a command with its flags
        build $compiler -DAEPROF_MARKS -ffunction-sections -Wl,--gc-sections -s
        profile -- ./marked mix 300
        assert_counts
    done
}

@test "with marks and debug info, in a program and a library, nothing is counted twice" {
    local level

    for level in -O0 -O2; do
        build_with_library gcc "$level" -g -DAEPROF_MARKS
        profile -- ./marked mix 2000
        assert_counts
        assert_misses
    done
}

@test "a copy that was built without marks makes a lower bound" {
    gcc -O2 -g "${FLAGS[@]}" -c "$SOURCES/part.c"
    gcc -O2 -g "${FLAGS[@]}" -DAEPROF_MARKS -o marked "$SOURCES/main.c" part.o
    profile -- ./marked mix 300
    assert_json 'operation("mailbox_send").count' '.kind == "lower_bound"'
    assert_count mailbox_receive "$(printed mailbox_receive)"
}

@test "marks are counted in a running process, with --patch and with uprobes" {
    local option

    build clang -O2 -DAEPROF_MARKS -s
    for option in --patch --exact; do
        start_target ./marked wait 200
        attach "$option"
        kill -USR1 "$target"
        wait_until grep -q 'done' output
        detach
        kill -USR2 "$target"
        wait "$target"
        cp output stdout
        assert_counts
    done
}

@test "a region has the samples between its marks, and no others" {
    build gcc -O2 -DAEPROF_MARKS -s
    profile -F 4999 -- ./marked cost 150000
    assert_count region:work 150000
    # Its loop is half of what the program runs.
    assert_json '(operation("region:work").total_cycles.value /
        (.samples.kept * .samples.weight_ns * .cycles_per_ns))' '. > 0.35 and . < 0.65'
}

@test "AETHER_PROFILE counts exactly, across threads, files, libraries and any core_id" {
    build_with_library gcc -std=c99 -O2 -DAETHER_PROFILE
    ./marked mix 20000 >stdout
    assert_own_counts
    [[ $(head -n 1 own.csv) == core,operation,count,total_cycles,avg_cycles ]]
    [[ $(grep ,actor_step, own.csv | cut -d, -f1,3 | xargs) == '0,40000 1,80000 -1,80000' ]]
    grep -Eq '^  Actor Step: +40000 ops, +~[0-9]+\.[0-9]{2} cycles/op$' stdout
    [[ $(awk '/Total Messages/ { print $NF }' stdout) == \
        $(($(printed mailbox_send) + $(printed batch_send))) ]]
    [[ $(awk '/Avg Cycles/ { print $NF }' stdout) =~ ^[0-9]+\.[0-9]{2}$ ]]
}

@test "profile_reset forgets what came before, in C++ too" {
    build clang++ -xc++ -O1 -DAETHER_PROFILE
    start_target ./marked wait 300
    kill -USR1 "$target"
    wait_until grep -q 'done' output
    kill -USR2 "$target"
    wait "$target"
    cp output stdout
    assert_own_counts
}

@test "AETHER_PROFILE does not take a sleep for work" {
    build gcc -O1 -DAETHER_PROFILE
    ./marked sleep 40 >stdout
    [[ $(own region:nap 3) == 40 ]]
    (($(own region:nap 4) < $(printed cycles) / 2))
}
