#!/bin/bash
# What aeprof and perf use to profile a program with 100 MB of debug info.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

# One unit of 500 functions, each with types of its own and inlined calls.
big_unit() {
    awk 'BEGIN {
        for (f = 0; f < 500; f++) {
            printf "struct s%d { long m0", f
            for (m = 1; m < 40; m++) printf ", m%d", m
            printf "; };\nstatic inline void i%d(volatile struct s%d *s) {\n", f, f
            printf "for (int i = 0; i < 500; i++)\ns->m1 += i;\n}\n"
            printf "static void f%d(void) {\nstruct s%d s = {0};\n", f, f
            printf "i%d(&s);\ni%d(&s);\ni%d(&s);\n}\n", f, f, f
            printf "__attribute__((used, section(\"all\"))) static void (*p%d)(void) = f%d;\n", f, f
        } }'
}

# Links the unit so often that there are 100 MB of debug info. The program runs all of its code.
build_big_program() {
    local bytes copies=()

    big_unit | gcc -O1 -g -c -x c -o unit.o -
    bytes=$(size -A unit.o | awk '/^\.debug/ && !/str/ { sum += $2 } END { print sum }')
    while ((${#copies[@]} * bytes < 100000000)); do copies+=(unit.o); done
    gcc -O1 -g -o "$1" "${copies[@]}" -x c - <<'END'
#include <time.h>
extern void (*__start_all[])(void), (*__stop_all[])(void);
int main(void) {
    while (clock() < 3 * CLOCKS_PER_SEC)
        for (void (**f)(void) = __start_all; f < __stop_all; f++)
            (*f)();
}
END
}

by_aeprof() {
    metered "$AEPROF" --folded folded -p "$1"
}

by_perf() {
    metered "${PERF_RECORD[@]}" --pid "$1"
    metered perf script --input perf.data
}

# Notes the profiler's CPU seconds, its peak MB, and the seconds from the program's end to the result.
measure() {
    local target end

    rm -f accounts perf.data
    "$program" &
    target=$!
    await "$target" test "/proc/$target/exe" -ef "$program"
    in_background . "by_$1" "$target"
    wait "$target" || die "$program failed"
    end=$EPOCHREALTIME
    wait $!
    calculate "$EPOCHREALTIME - $end" >>"$1.result"
    jq --slurp 'map(.cpu) | add' accounts >>"$1.cpu"
    jq --slurp 'map(.memory) | max / 1e6' accounts >>"$1.memory"
}

need perf
program=$(users_path "${BIG_PROGRAM:-$SCRATCH/big}")
[[ -x $program ]] || build_big_program "$program"
size -A "$program" | awk '/^\.debug/ { sum += $2 }
    END { printf "A program with %.0f MB of debug info, all of it in use, for 3 s\n", sum / 1e6 }'
in_turns measure aeprof perf
for tool in aeprof perf; do
    show "$tool, CPU time" '%6.2f s' <"$tool.cpu"
    show "$tool, peak memory" '%6.1f MB' <"$tool.memory"
    show "$tool, time to result" '%6.2f s' <"$tool.result"
done
