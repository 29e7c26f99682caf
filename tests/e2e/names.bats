#!/usr/bin/env bats
# Every kind of code gets its own name, and a stack is right or else marked as cut.

load helpers
load names

ROOT='^[^;]*;_start;[^;]*;[^;]*;main'
NO_TABLES=(-fno-asynchronous-unwind-tables -fno-unwind-tables)

# Runs ./generated with PIDs and a /tmp of its own.
IN_NAMESPACES=(unshare --pid --fork --mount sh -c 'mount -t tmpfs none /tmp && exec ./generated "$@"' -)

@test "a nameless function has one name, and not that of its neighbour" {
    local address

    build_library hidden
    address=$(nm hidden.so | awk '$3 == "hidden" { sub(/^0+/, "", $1); print $1 }')
    strip hidden.so
    profile_library hidden
    assert_samples 98 "$ROOT;load_in_turn;enter;hidden.so[+]0x$address(;|\$)" ';enter(;|$)'
}

@test "MiniDebugInfo names a stripped library, and a damaged one is passed over" {
    build_library hidden
    objcopy --only-keep-debug hidden.so mini
    objcopy --strip-all --keep-symbol hidden mini
    xz mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz hidden.so packed.so
    profile_library packed
    assert_samples 98 ';enter;hidden(;|$)' ';enter(;|$)'
    truncate --size -40 mini.xz
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz hidden.so damaged.so
    profile_library damaged
    assert_samples 98 ';enter;damaged.so[+]0x' ';enter(;|$)'
    grep -q 'MiniDebugInfo' stdout
}

@test "C++ and both manglings of Rust are demangled" {
    objcopy --strip-debug --redefine-sym main=_ZN5outer5InnerIiE3runEv \
        --redefine-sym run_renamed=_ZN5crate6legacy17h0123456789abcdefE \
        --redefine-sym renamed=_RNvNtCs1234_5crate6module6modern "$WORKLOADS/pitfalls" program
    profile -- ./program renamed
    assert_samples 90 ';outer::Inner<int>::run;crate::legacy;crate::module::modern(;|$)'
}

@test "a function has its source file and line" {
    local line

    line=$(grep -n '^    renamed();' "$SOURCES/pitfalls.c" | cut -d: -f1)
    profile -- "$WORKLOADS/pitfalls" renamed
    assert_json '.functions[] | select(.name == "run_renamed")' \
        "(.file | endswith(\"/pitfalls.c\")) and .line == $line"
}

@test "the vDSO and the kernel below it have names" {
    profile -- "$WORKLOADS/stacks" library 200
    assert_json '[.functions[] | select(.kernel) | .name]' 'index("[unknown]") == null'
    assert_samples 20 ';compare;clock_gettime;(__vdso_clock_gettime|\[vdso\][+]0x)'
    [ "$(samples_matching '\[unknown\]')" -eq 0 ]
}

@test "BPF programs have their names, even one that is loaded late" {
    in_background "$AEPROF" --folded profile.folded -- "$WORKLOADS/generated" bpf >stdout
    wait_until grep -qx finished stdout
    kill -USR1 $!
    wait_until test -s profile.folded
    cp profile.folded while-loaded
    kill -TERM $!
    wait $! || true
    mv while-loaded profile.folded
    assert_samples 25 ';run_bpf;.*;bpf_prog_[0-9a-f]+_early_\[k\]' ';bpf_test_run'
    assert_samples 25 ';run_bpf;.*;bpf_prog_[0-9a-f]+_late_\[k\]' ';bpf_test_run'
}

@test "JIT code has the name that it had then, in the target's own namespaces" {
    cp "$WORKLOADS/generated" .
    profile -- "${IN_NAMESPACES[@]}" jit
    assert_samples 100 "$ROOT;run_jit;JS:[*]first one;first_callee" ';first_callee'
    assert_samples 100 "$ROOT;run_jit;JS:[*]second;second_callee" ';second_callee'
}

@test "a JIT map that is written at the exit is read after its namespaces are gone" {
    cp "$WORKLOADS/generated" .
    profile -- "${IN_NAMESPACES[@]}" late
    assert_samples 100 "$ROOT;run_jit;JS:[*]second;first_callee" ';first_callee'
}

@test "without unwind tables, a call that never returns loses no frame" {
    build_pitfalls "${NO_TABLES[@]}"
    profile -- ./program noreturn
    assert_samples 100 "$ROOT;never_returns;last_words;spin" ';spin(;|$)'
}

@test "without unwind tables or symbols, frame pointers lead to the root" {
    local frame=';program[+]0x[0-9a-f]+'

    build_pitfalls "${NO_TABLES[@]}" -fno-omit-frame-pointer -s
    profile -- ./program noreturn
    assert_samples 85 '^[^;]*;program[^;]*;[^;]*;[^;]*'"$frame$frame$frame$frame\$"
}

@test "without unwind tables, a realigned stack is right or is cut" {
    build_pitfalls "${NO_TABLES[@]}"
    profile -- ./program realigned
    assert_samples 100 "($ROOT;calls_realigned|;\\[cut\\]);realigned;spin" ';spin(;|$)'
}

@test "a signal that arrives in a counter's stub gives a right stack, or one that is cut" {
    profile --func counted -- "$WORKLOADS/pitfalls" signals
    assert_json 'operation("counted").count.kind' '. == "exact"'
    [ "$(samples_matching ';handler')" -ge 20 ]
    assert_samples 100 "$ROOT;take_signals;interrupted|;\\[cut\\];" ';handler|;interrupted'
    [ "$(samples_matching '\[unknown\]')" -eq 0 ]
}

@test "a handler on another stack has its frames and its victim" {
    profile -- "$WORKLOADS/pitfalls" signals on-another-stack
    [ "$(samples_matching ';(counted|interrupted);[^;]*;handler')" -ge 20 ]
    assert_samples 100 "$ROOT;take_signals;interrupted|;\\[cut\\];" ';handler|;interrupted'
}
