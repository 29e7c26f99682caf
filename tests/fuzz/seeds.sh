#!/bin/bash
# Makes the first inputs of one fuzzer, from the workloads and from aeprof's outputs. They are the
# same each time. Usage: seeds.sh AEPROF FUZZER FOLDER
set -euo pipefail

aeprof=$1 fuzzer=$2 seeds=$3
workloads=tests/workloads
sample=tests/recordings/version-1.aeprof
CLANG=${CLANG:-clang}

# library NAME COMPILER ARGUMENT...: small files are quick to fuzz, and a library needs no main.
library() {
    "${@:2}" -D_GNU_SOURCE -Iinclude -fPIC -fno-semantic-interposition -shared -nostartfiles \
        -ffile-prefix-map="$PWD=." -Wl,-z,noseparate-code,-z,norelro -o "$seeds/$1"
}

# small NAME FIRST_ROW [FILTER]
small() {
    gzip -dc "$sample" | jq -c --argjson from "$2" -f tests/fuzz/small.jq |
        jq -c "${3:-.}" >"$seeds/$1"
}

packed() {
    split --lines 1 --filter 'gzip -n' "$seeds/$1"
}

recording() {
    small plain 0
    small middle 8
    small late 14
    small waiting 4 'if .seconds then .samples += {has_waits: true, wait_weight_ns: 1e6}
        elif .stacks then .stacks += {activity: ["blocked", "running", "runnable", "blocked"],
            waited_ns: [5e8, 0, 2e6, 1e4], waited_variance: [1e9, 0, 0, 1], waits: [3, 0, 1, 1]}
        else . end'
    small event 4 'if .seconds then .event = {name: "page-faults", period: 10, weight: 10} else . end'
    small busy 0 'if .stacks then .stacks += {samples: [900, 800, 700, 600],
        use: ["idle", "spin_lock", "backpressure", "scheduling"],
        worker: [true, true, true, true], atomic: [0, 23547, 0, 25916]} else . end'
    small countless 0 'if .stacks then .stacks.samples |= map(9e18) else . end'
    sed -i 's/9e+18/9000000000000000000/g' "$seeds/countless"
    packed plain >"$seeds/packed"
    "$aeprof" report -q "$seeds/packed" "$seeds/packed" -o - | gzip -dc >"$seeds/merged"
}

summary() {
    "$aeprof" report -q "$sample" --csv - | sed -n 1,12p >"$seeds/csv"
    tr ',.' ';,' <"$seeds/csv" | sed 's/$/\r/; 1i Title' >"$seeds/semicolons"
    "$aeprof" report --compact "$sample" "$sample" | base64 -d |
        jq -c '.runs.figures |= .[:3] + .[-3:]' >"$seeds/json"
    base64 -w 0 "$seeds/json" >"$seeds/line"
}

maps() {
    library library gcc -O2 "$workloads/actors/send.c"
    nm -S --defined-only "$seeds/library" | awk 'NF == 4 { print $1, $2, $4 }' >"$seeds/perf"
    rm "$seeds/library"
    cat >"$seeds/proc" <<-EOF
		00400000-00452000 r-xp 00001000 08:02 173521      /usr/bin/a name (deleted)
		00440000-00441000 rwxp 00000000 00:00 0
		7ffd3c5f0000-7ffd3c5f2000 r-xp 00000000 00:00 0   [vdso]
	EOF
}

serve() {
    printf 'Bearer one\n# a comment\none\n\n two \n' >"$seeds/bearer"
    printf 'basic %s\n\xef\xbb\xbfone\r\n' "$(printf user:one | base64)" >"$seeds/basic"
    printf '127.0.0.1:9477\none' >"$seeds/ipv4"
    printf '[::1]:0\none' >"$seeds/ipv6"
}

sites() {
    local actors=$workloads/actors

    library steps-gcc gcc -O2 -g "$actors/ping_pong.c" "$actors/send.c"
    library steps-clang "$CLANG" -O2 -g "$actors/questions.c" "$actors/ask.c"
    library steps-O0 gcc -O0 -gdwarf-4 "$actors/ring.c"
    library scheduler-gcc gcc -O2 -g "$actors/scheduler.c"
    library scheduler-clang "$CLANG" -O2 -g "$actors/scheduler.c"
    library plain gcc -O2 "$actors/mix.c" "$actors/scheduler.c" "$actors/ask.c"
    library exits g++ -O2 "$workloads/exits.cc"
}

marks() {
    local sources=(-DAEPROF_MARKS "$workloads"/marked/*.c)

    library gcc-O0 gcc -O0 "${sources[@]}"
    library gcc-O2 gcc -O2 "${sources[@]}"
    library clang-O2 "$CLANG" -O2 "${sources[@]}"
    library stripped gcc -O2 -s "${sources[@]}"
}

# boastful NAME FROM: a copy whose compressed .debug_info claims to unpack to 2 GB.
boastful() {
    local offset

    offset=$(objdump -h "$seeds/$2" | awk '$2 == ".debug_info" { print $6 }')
    cp "$seeds/$2" "$seeds/$1"
    printf '\x7f' | dd of="$seeds/$1" bs=1 seek=$((16#$offset + 11)) conv=notrunc status=none
}

unwind() {
    local frames=tests/unit/fixtures/odd_frames.c

    library gcc gcc -O2 -g "$frames"
    library clang "$CLANG" -O2 -gdwarf-4 "$frames"
    library debug-frame gcc -O2 -g -gz -fno-asynchronous-unwind-tables "$frames"
    boastful boastful debug-frame
    library no-tables gcc -O2 -fno-asynchronous-unwind-tables "$frames"
    library spins gcc -O2 -s "$workloads/wasteful.c"
    library exits g++ -O2 -g1 "$workloads/exits.cc"
}

rm -rf "$seeds"
mkdir -p "$seeds"
case $fuzzer in
recording) recording ;;
summary) summary ;;
maps) maps ;;
serve) serve ;;
sites) sites ;;
marks) marks ;;
unwind) unwind ;;
*) echo "$0: there is no fuzzer '$fuzzer'" >&2 && exit 2 ;;
esac
