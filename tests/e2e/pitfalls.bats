#!/usr/bin/env bats
# Kinds of fault that profilers are known for, and where each is tested besides this file:
#
#   namespaces        targets.bats, patching.bats, names.bats
#   short life        here, stacks.bats
#   files that change here, targets.bats, follow.bats
#   link layouts      here, counts.bats
#   threads           targets.bats, follow.bats, sampler_test.c
#   odd symbols       here
#   split debug info  debug_files.bats
#   recursion         cycles.bats
#   non-local exits   follow.bats
#   odd frames        names.bats, stacks.bats, unwind_test.c
#   many stacks       here, sampler_tables_test.c, output_test.c
#   names as data     here, live.bats, output_test.c

load helpers
load names

assert_odd_symbols_are_counted() {
    profile --func 'odd_*' "$@" symbols
    assert_json '[.operations[] | select(.name | startswith("odd_alias")) | .count]' \
        'map([.kind, .value]) == [["exact", 20000]]'
    assert_count odd_chosen 10000
    assert_count odd_sizeless 10000
    assert_count odd_cloned 10000
    assert_json '[.missing[].name]' 'index("odd_indirect") != null'
}

@test "processes of a few milliseconds, all of one PIE, have named and whole stacks" {
    # shellcheck disable=SC2016 # the inner shell expands it
    profile -- sh -c 'for _ in $(seq 60); do "$0" inlined 5; done' "$WORKLOADS/stacks"
    assert_samples 100 '^[^;]*;_start;.*;main;holds_inlined;.*;spin' ';spin(;|$)'
    assert_samples 97 '^[^;]*;[^[]' '^stacks'
    [ "$(samples_matching '\[unknown\]')" -eq 0 ]
}

@test "libraries that take turns at one address keep their own names" {
    build_library first
    build_library second
    profile -- "$WORKLOADS/pitfalls" libraries ./first.so ./second.so ./first.so ./second.so
    assert_samples 40 ';enter;first(;|$)' ';enter(;|$)'
    assert_samples 40 ';enter;second(;|$)' ';enter(;|$)'
}

@test "a program that is rebuilt between two runs has the names of each" {
    objcopy --strip-debug --redefine-sym renamed=before "$WORKLOADS/pitfalls" program
    objcopy --strip-debug --redefine-sym renamed=after "$WORKLOADS/pitfalls" next
    profile -- sh -c './program renamed; mv next program; ./program renamed'
    assert_samples 40 ';run_renamed;before(;|$)'
    assert_samples 40 ';run_renamed;after(;|$)'
}

@test "aliases, an IFUNC, a clone and a symbol of size 0 count each call once" {
    assert_odd_symbols_are_counted -- "$WORKLOADS/pitfalls"
    assert_odd_symbols_are_counted --exact --no-patch -- "$WORKLOADS/pitfalls"
}

@test "counts and names are right in the layouts of gold and lld" {
    local flags

    for flags in -fuse-ld=gold -fuse-ld=lld; do
        build_pitfalls "$flags"
        assert_odd_symbols_are_counted -- ./program
        assert_odd_symbols_are_counted --exact --no-patch -- ./program
        profile -- ./program renamed
        assert_samples 90 ';_start;.*;main;run_renamed;renamed(;|$)'
    done
}

@test "a wildcard that matches thousands counts them all" {
    awk 'BEGIN { print ".text"
        for (i = 0; i < 3000; i++)
            printf ".type many_%d, @function\nmany_%d: mov $1, %%eax\nret\n.size many_%d, 6\n", i, i, i
        print ".globl main\n.type main, @function\nmain:"
        for (i = 0; i < 3000; i++)
            for (j = 0; j <= i % 3; j++)
                print "call many_" i
        print "xor %eax, %eax\nret\n.size main, . - main" }' | gcc -z noexecstack -x assembler -o program -
    profile --func 'many_*' -- ./program
    assert_json '[.operations[] | select(.count.kind == "exact" and
        .count.value == (.name[5:] | tonumber) % 3 + 1)] | length' '. == 3000'
}

@test "of 50,000 call paths, those that are sampled stay apart" {
    profile --frequency 20000 --budget 100 -- "$WORKLOADS/pitfalls" paths
    [ "$(samples_matching .)" -eq "$(query .samples.kept)" ]
    assert_json .samples '.cut == 0'
    # Each turn is a bit of the path's number. Sampling misses some, but makes up none.
    awk -F '[; ]' '{ depth = path = 0
            for (i = 1; i < NF; i++)
                if ($i == "left" || $i == "right") path += ($i == "right") * 2 ^ (depth++ - 1)
            if (depth == 17 && !seen[path]++) paths++
            wrong += depth > 17 || path >= 50000 }
        END { print paths, wrong; exit wrong || paths < 25000 }' profile.folded
}

@test "hostile names of threads and symbols stay text in every output" {
    local name=$'=a;b\n\e[31m"\',<script>\xff 7'

    objcopy --strip-debug --redefine-sym "renamed=${name#=}" "$WORKLOADS/pitfalls" program
    profile --func 'a;b*' -- ./program renamed "$name"
    python3 - <<'END'
import csv, json, re

texts = {name: open(name, encoding="utf-8").read()
         for name in ("stdout", "profile.json", "profile.csv", "profile.folded")}
assert not any("\x1b" in text for text in texts.values())
profile = json.loads(texts["profile.json"])
assert any(thread["name"].startswith("=a;b") for thread in profile["threads"])
assert any("<script>" in function["name"] for function in profile["functions"])
rows = list(csv.reader(texts["profile.csv"].splitlines()))
assert all(len(row) == 5 for row in rows) and "<script>" in rows[1][1]
assert all(re.fullmatch(r"[^;]+(;[^;]+)+ \d+", line) for line in texts["profile.folded"].splitlines())
END
    assert_samples 90 '^=a\\x3bb[^;]*;_start;.*;run_renamed;a\\x3bb[^;]*<script>[^;]*_7(;|$)'
}
