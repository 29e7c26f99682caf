#!/usr/bin/env bash
# Attaches to a loaded, self-checking target again and again: `soak.sh ROUNDS [SEED]`.
# Every second round uses --patch. One round in ten, of either kind, is killed at a random moment.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
build=${BUILD:-$here/../build}
rounds=$1
RANDOM=${2:-1}
# shellcheck source=e2e/process.bash
source "$here/e2e/process.bash"

work=$(mktemp -d)
"$build/tests/workloads/vigilant" mixed >"$work/output" &
target=$!
trap 'kill -KILL "$target" 2>/dev/null || true; rm -rf "$work"' EXIT

fail() {
    echo "round $round: $1" >&2
    exit 1
}

# eventually COMMAND...: the kernel takes a moment to remove a dead process's probes.
eventually() {
    for _ in {1..200}; do
        "$@" && return
        sleep 0.02
    done
    return 1
}

# The BPF programs, maps and links that came after the start, by ID.
bpf_objects() {
    local kind

    for kind in prog map link; do
        "${BPFTOOL:-bpftool}" "$kind" list | sed -n "s/^\([0-9]*\): .*/$kind \1/p"
    done | sort | comm -13 "$work/objects" -
}

no_bpf_objects() {
    [[ -z $(bpf_objects) ]]
}

round=0
eventually grep -q ready "$work/output" || fail "the target did not start"
pristine=$(code_of "$target")
: >"$work/objects"
bpf_objects >"$work/before"
mv "$work/before" "$work/objects"
killed=0 patched=0 leftovers=false round_ms=200

for ((round = 1; round <= rounds; round++)); do
    options=(-q --func 'vigilant_*' --json "$work/profile.json" -d 0.02 -p "$target")
    ((round % 2)) || options+=(--patch)
    began=${EPOCHREALTIME/./}
    "${AEPROF:-$build/aeprof}" "${options[@]}" &
    if ((round % 20 == 5 || round % 20 == 14)); then
        sleep "$(printf '%d.%03d' 0 $((RANDOM % (round_ms < 999 ? round_ms : 999))))"
        kill -KILL $! 2>/dev/null || true
        wait $! 2>/dev/null || true
        killed=$((killed + 1))
        ((round % 2)) || leftovers=true
    else
        wait $! || fail "aeprof failed"
        round_ms=$(((${EPOCHREALTIME/./} - began) / 1000))
        if ((round % 2 == 0)); then
            grep -q 'hot.counters"' "$work/profile.json" && patched=$((patched + 1))
            leftovers=false
        fi
        $leftovers || eventually code_is "$target" "$pristine" || fail "the code has changed"
    fi
    eventually runs_freely "$target" || fail "the target has died, or a thread is stopped"
done

eventually no_bpf_objects || fail "BPF objects are left: $(bpf_objects)"
echo "mappings left by aeprof: $(grep -c memfd:aeprof "/proc/$target/maps")"
kill -TERM "$target"
wait "$target" || fail "the target found a fault"
echo "$rounds rounds, $patched patched and ended cleanly, $killed killed: no harm"
