# shellcheck shell=bash disable=SC2154 # bench.sh sets $scratch
# The parts of bench.sh that measure the profiler itself: CPU time, memory and time to the result.

readonly RATE=999

# accounted FILE COMMAND...: appends the CPU seconds of the command and of the children that it
# waited for, and the peak resident KiB of the largest of them.
accounted() {
    command time --append --output "$1" --format '%U %S %M' "${@:2}" >/dev/null 2>"$scratch/errors" ||
        die "${*:2} failed: $(cat "$scratch/errors")"
}

by_aeprof() {
    accounted "$scratch/usage" "$AEPROF" --frequency $RATE --folded "$scratch/folded" -p "$1"
}

by_perf() {
    accounted "$scratch/usage" perf record --freq $RATE --call-graph dwarf --no-buildid-cache \
        --output "$scratch/perf.data" --pid "$1"
    accounted "$scratch/usage" perf script --input "$scratch/perf.data"
    rm "$scratch/perf.data"
}

# The peak resident KiB of the keeper under that shell, or 0. The pages that it shares with aeprof
# count twice.
keeper_kib() {
    local pid=$1

    for _ in time aeprof keeper; do
        pid=$(pgrep --oldest --parent "$pid") || { echo 0 && return; }
    done
    awk '$1 == "VmHWM:" { print $2 }' "/proc/$pid/status"
}

# footprint PROFILER COMMAND...: attaches to the command. Prints the profiler's CPU seconds, its
# peak MB, and the seconds from the command's end to the result.
footprint() {
    local target profiler end keeper

    rm -f "$scratch/usage"
    "${@:2}" >/dev/null &
    target=$!
    sleep 0.1
    "by_$1" "$target" &
    profiler=$!
    sleep 1
    keeper=$(keeper_kib "$profiler")
    wait "$target" || die "${*:2} failed"
    end=$EPOCHREALTIME
    wait "$profiler" || die "$1 failed"
    awk -v wait="$(calculate "$EPOCHREALTIME - $end")" -v keeper="$keeper" \
        '{ cpu += $1 + $2; if ($3 > peak) peak = $3 }
        END { print cpu, (peak + keeper) * 1024 / 1e6, wait }' "$scratch/usage"
}

compare_with_perf() {
    local round who

    command -v perf >/dev/null || die "perf is missing; run scripts/install-deps.sh --bench"
    rm -f "$scratch"/footprint.*
    for ((round = 0; round < ROUNDS; round++)); do
        for who in aeprof perf; do
            footprint "$who" "$@" >>"$scratch/footprint.$who"
        done
    done
    for who in aeprof perf; do
        cut -d ' ' -f 1 "$scratch/footprint.$who" | show "$who, CPU time" '%6.2f s'
        cut -d ' ' -f 2 "$scratch/footprint.$who" | show "$who, peak memory" '%6.1f MB'
        cut -d ' ' -f 3 "$scratch/footprint.$who" | show "$who, time to result" '%6.2f s'
    done
}

beside_perf() {
    local seconds=${PEER_SECONDS:-10}

    echo "Beside perf record --call-graph dwarf and perf script, attached at $RATE Hz."
    echo "Memory is resident: it counts aeprof's ring twice, and not the file that perf writes."
    echo "Two busy threads for $seconds s"
    compare_with_perf "$WORKLOADS/churn" pair $((seconds * 500))
    echo "An actor service for $seconds s, whose operations aeprof also counts"
    compare_with_perf "$WORKLOADS/actors-gcc-O2" --seconds "$seconds" --poisson --rate 50000 service
}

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

    big_unit | gcc -O1 -g -c -x c -o "$scratch/unit.o" -
    bytes=$(size -A "$scratch/unit.o" | awk '/^\.debug/ && !/str/ { sum += $2 } END { print sum }')
    while ((${#copies[@]} * bytes < 100000000)); do copies+=("$scratch/unit.o"); done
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

big_debug_info() {
    local program=${BIG_PROGRAM:-$scratch/big}

    [[ -x $program ]] || build_big_program "$program"
    size -A "$program" | awk '/^\.debug/ { sum += $2 }
        END { printf "A program with %.0f MB of debug info, all of it in use, for 3 s\n", sum / 1e6 }'
    compare_with_perf "$program"
}

long_runs() {
    local kind count short=${SHORT_RUN:-1500}

    echo "Peak memory of one run of $short turns of 2 ms, and of one ten times longer"
    for kind in ${KINDS:-steady threads processes programs}; do
        rm -f "$scratch/usage"
        for count in "$short" $((short * 10)); do
            (cd "$scratch" && accounted usage "$AEPROF" --folded folded -- "$WORKLOADS/churn" "$kind" "$count")
        done
        awk -v kind="$kind" '{ mb[NR] = $3 * 1024 / 1e6 } END { printf "  %-26s %6.1f MB, %6.1f MB (%+.1f%%)\n",
            kind, mb[1], mb[2], 100 * (mb[2] / mb[1] - 1) }' "$scratch/usage"
    done
}
