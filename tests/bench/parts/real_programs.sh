#!/bin/bash
# Has aeprof and perf sample the same run of a real program, and compares what they find.
# The arguments pick from redis, postgres, python and build. docs/stacks.md explains the method.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

readonly SECONDS_EACH=${SECONDS_EACH:-5}
POSTGRES=$(find /usr/lib/postgresql -maxdepth 2 -name bin 2>/dev/null | sort -V | tail -1) || true

# Prints "NAME<tab>SAMPLES" for each innermost real function.
aeprof_leaves() {
    awk '{ samples = $NF; sub(/ [0-9]+$/, ""); last = split($0, frames, ";")
        while (frames[last] ~ /_\[i\]$/) last--
        sub(/_\[k\]$/, "", frames[last]); print frames[last] "\t" samples }' profile.folded
}

# The same from perf, which prints a kernel frame and then a user frame. It does not know where a
# nameless function begins, so for both tools the nameless code of a file counts as one function.
perf_leaves() {
    perf script --input perf.data --no-inline --max-stack 1 --fields ip,sym,dso 2>errors |
        awk -v RS= -F '\n' '{ name = file = $1; gsub(/.*\(|\)$/, "", file); print file >"files"
            sub(/^[ \t]*[0-9a-f]+ /, "", name); sub(/ \([^(]*\)$/, "", name); sub(/.*\//, "", file)
            print (name == "[unknown]" ? file "+0x0" : name) "\t1" }'
}

# The tools choose differently among a function's aliases. Prints "ALIAS<tab>ONE_OF_THEM".
list_aliases() {
    local file id

    sort -u files | grep '^/' | while read -r file; do
        id=$(readelf --notes "$file" | awk '/Build ID/ { print $3 }')
        { nm "$file" "/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug" || nm -D "$file" || true; } |
            awk '$2 ~ /^[tTwW]$/ { sub(/@.*/, "", $3); if ($1 in first) print $3 "\t" first[$1]
                else first[$1] = $3 }'
    done 2>errors
}

# Shares are compared in standard errors of their difference.
compare_shares() {
    aeprof_leaves >ours
    perf_leaves >theirs
    list_aliases >aliases
    awk -F '\t' 'FILENAME == "aliases" { chosen[$1] = $2; next } FNR == 1 { tool++ }
        { sub(/\+0x[0-9a-f]+$/, " (nameless)", $1); sub(/@@?GLIBC.*|^__vdso_/, "", $1)
          if ($1 in chosen) $1 = chosen[$1]
          count[tool, $1] += $2; all[tool] += $2; names[$1] }
        END { for (name in names) {
            ours = count[1, name] / all[1]; theirs = count[2, name] / all[2]
            both = (count[1, name] + count[2, name]) / (all[1] + all[2])
            error = sqrt(both * (1 - both) * (1 / all[1] + 1 / all[2]))
            printf "%f   %-44.44s %6.2f%% %6.2f%% %+6.1f\n", both, name, 100 * ours, 100 * theirs,
                error ? (ours - theirs) / error : 0 } }' aliases ours theirs |
        sort -gr | awk 'NR <= 10 { print substr($0, length($1) + 2) }'
}

# Starts the command under both tools. aeprof is the outer one, so it sees perf too, and leaves it
# out by the name of its threads.
record() {
    quietly "$AEPROF" --quiet --folded all.folded --json profile.json -- \
        "${PERF_RECORD[@]}" --mmap-pages 32M -- "$@"
}

report() {
    grep -Ev '^perf(-exec)?[;/]' all.folded >profile.folded
    awk -v name="$1" '{ all += $NF } /^[^;]*;\[cut\][; ]/ { cut += $NF }
        END { printf "%s: %d samples, %.2f%% reach their root\n", name, all, 100 - 100 * cut / all }' \
        profile.folded
    printf '  %-44s %7s %7s %6s\n' function aeprof perf errors
    compare_shares
}

run_redis() {
    need redis-server "install that package"
    record redis-server --port 0 --unixsocket "$SCRATCH/socket" --save '' &
    await $! redis-cli -s socket ping
    timeout "$SECONDS_EACH" redis-benchmark -s socket -l -P 16 -r 100000 -n 200000 \
        -t set,get,incr,lpush,lpop,sadd,zadd >/dev/null || true
    redis-cli -s socket shutdown nosave
    wait
}

run_postgres() {
    local as_user=(setpriv --reuid nobody --regid nogroup --clear-groups)
    local client=(--host "$SCRATCH/data" --username nobody postgres)

    [[ -x $POSTGRES/postgres ]] || die "PostgreSQL is missing; install the package postgresql"
    chmod 755 .
    install -d -o nobody data
    "${as_user[@]}" "$POSTGRES/initdb" --no-sync --auth trust data >output
    record "${as_user[@]}" "$POSTGRES/postgres" -D data -k "$SCRATCH/data" -h '' -F &
    await $! "$POSTGRES/pg_isready" --host "$SCRATCH/data"
    { "$POSTGRES/pgbench" --initialize "${client[@]}" &&
        "$POSTGRES/pgbench" --client 4 --time "$SECONDS_EACH" "${client[@]}"; } &>load || cat load
    kill -INT "$(head -1 data/postmaster.pid)"
    wait
}

run_python() {
    record /usr/bin/python3 -c "
import json, re, time, zlib
end = time.time() + $SECONDS_EACH
while time.time() < end:
    text = json.dumps([{'id': i, 'name': str(i * i)} for i in range(2000)])
    sorted(json.loads(text), key=lambda row: row['name'])
    zlib.compress(' '.join(re.findall('[0-9]+', text)).encode(), 1)"
}

run_build() {
    record env -u MAKEFLAGS make -C "$ROOT" -j2 BUILD="$SCRATCH/build" \
        "$SCRATCH"/build/user/discover/{batch,calls,catalog,copies,flow,landings,plan,sends}.c.o
}

need perf
(($#)) || set -- redis postgres python build
for program; do
    case $program in
    redis) run_redis ;;
    postgres) run_postgres ;;
    python) run_python ;;
    build) run_build ;;
    *) die "there is no program $program; choose redis, postgres, python or build" ;;
    esac
    report "$program"
done
