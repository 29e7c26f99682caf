#!/bin/bash
# How much aeprof slows scripts of short commands, and how near the process tree's CPU total is to
# the kernel's. Arguments replace the usual commands.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

readonly COMMANDS=${COMMANDS:-10000}

# Prints the microseconds of a command, the slowdown, and the error of the CPU total.
compare_once() {
    bash script
    mv clock alone
    quietly "$AEPROF" --quiet --json profile.json -- "$WORKLOADS/rusage" bash script
    paste alone clock |
        awk '{ print 1e6 * ($2 - $1) / '"$COMMANDS"', 100 * (($4 - $3) / ($2 - $1) - 1) }' |
        paste - <(jq --argjson truth "$(printed cpu_ns)" \
            '.process_tree.nodes[1].total | 100 * (add / $truth - 1) | fabs' profile.json)
}

# The script times itself, which leaves out aeprof's start and its report.
measure() {
    cat >script <<END
start=\$EPOCHREALTIME
for ((i = 0; i < $COMMANDS; i++)); do $1; done >/dev/null
echo "\$start \$EPOCHREALTIME" >clock
END
    each_round compare_once >rounds
    printf '  %-24s %6.0f us each  %+6.1f%% slower  CPU total off by at most %.4f%%\n' "$1" \
        "$(awk '{ print $1 }' rounds | median)" "$(awk '{ print $2 }' rounds | median)" \
        "$(awk '{ print $3 }' rounds | sort -g | tail -1)"
}

# shellcheck disable=SC2016 # the script expands these
(($#)) || set -- /bin/true 'cat file' 'sed s/t/$i/ file' 'awk NR==$i file' 'sh -c :' \
    'sh -c ": $i"' 'cat file | sed s/t/u/' '(:)'
echo text >file
echo "Scripts that run a command $COMMANDS times"
for command; do
    measure "$command"
done
