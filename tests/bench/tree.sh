#!/bin/bash
# Measures how much aeprof slows scripts of short commands, and how near the process tree's CPU
# total is to the kernel's. `make bench PARTS=tree` runs it. Arguments replace the usual commands.
set -euo pipefail
export LC_ALL=C

readonly AEPROF=$BUILD/aeprof COMMANDS=${COMMANDS:-10000}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
echo text >file

median() {
    sort -g | awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }'
}

# The script times itself, which leaves out aeprof's start and its report.
measure() {
    local round

    cat >script <<END
start=\$EPOCHREALTIME
for ((i = 0; i < $COMMANDS; i++)); do $1; done >/dev/null
echo "\$start \$EPOCHREALTIME" >clock
END
    for ((round = 0; round < ROUNDS; round++)); do
        bash script
        mv clock alone
        "$AEPROF" --quiet --json profile.json -- "$BUILD/tests/workloads/rusage" bash script >output
        paste alone clock |
            awk '{ print 1e6 * ($2 - $1) / '"$COMMANDS"', 100 * (($4 - $3) / ($2 - $1) - 1) }' |
            paste - <(jq --argjson truth "$(awk '$1 == "cpu_ns" { print $2 }' output)" \
                '.process_tree.nodes[1].total | 100 * (add / $truth - 1) | fabs' profile.json)
    done >rounds
    printf '  %-24s %6.0f us each  %+6.1f%% slower  CPU total off by at most %.4f%%\n' "$1" \
        "$(awk '{ print $1 }' rounds | median)" "$(awk '{ print $2 }' rounds | median)" \
        "$(awk '{ print $3 }' rounds | sort -g | tail -1)"
}

# shellcheck disable=SC2016 # the script expands these
(($#)) || set -- /bin/true 'cat file' 'sed s/t/$i/ file' 'awk NR==$i file' 'sh -c :' \
    'sh -c ": $i"' 'cat file | sed s/t/u/' '(:)'
echo "Scripts that run a command $COMMANDS times"
for command; do
    measure "$command"
done
