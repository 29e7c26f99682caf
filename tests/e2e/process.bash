# shellcheck shell=bash
# Looks at a running process from outside, without aeprof.

# code_of PID: a checksum of every executable mapping that has a file on disk, and of the vDSO.
code_of() {
    local range access path start

    while read -r range access _ _ _ path; do
        [[ $access == ??x? && ($path == /* || $path == '[vdso]') && $path != /memfd:* ]] || continue
        start=$((16#${range%-*}))
        dd if="/proc/$1/mem" bs=4096 skip=$((start / 4096)) \
            count=$(((16#${range#*-} - start) / 4096)) status=none
    done <"/proc/$1/maps" | cksum
}

# code_is PID CHECKSUM
code_is() {
    [[ $(code_of "$1") == "$2" ]]
}

# runs_freely PID: no thread of it is stopped or traced.
runs_freely() {
    kill -0 "$1" && ! grep -qsE '^(State:\s+[Tt]|TracerPid:\s+[1-9])' "/proc/$1"/task/*/status
}
