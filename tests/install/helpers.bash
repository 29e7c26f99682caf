# shellcheck shell=bash
# What the tests of `make test-install` share.

# shellcheck source=../e2e/helpers.bash
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"

TREE=$(realpath "$BATS_TEST_DIRNAME/../..")
COUNTED='mailbox_send|mailbox_receive|actor_step'

# furnish FOLDER: what both.sh and the guests' scripts need.
furnish() {
    install -D "$WORKLOADS/actors-static" "$1/app"
    install "$BATS_TEST_DIRNAME"/*.sh "$1"
}

# assert_both FOLDER: holds what both.sh left there against the truth.
assert_both() (
    cd "$1/launched" || return
    assert_truth exact &&
        diff <(awk '$1 != "all" && $3 > 0 { print $1 "," $2 "," $3 }' truth | sort) \
            <(awk -F, 'NR > 1 && $3 != "0" { print $1 "," $2 "," $3 }' out.csv | sort) &&
        grep -q '_start;.*;main[; ]' profile.folded &&
        cd ../attached && assert_truth exact "$COUNTED"
)

# assert_metrics FILE TRUTH...: an agent's counts are the sums of those truths.
assert_metrics() {
    diff <(awk -v names="^($COUNTED)\$" '$1 == "all" && $2 ~ names { sum[$2] += $3 }
            END { for (name in sum) print name, sum[name]; if (!length(sum)) print "no truth" }' \
        "${@:2}" | sort) \
        <(sed -En "s/^aeprof_operations_total\{.*operation=\"($COUNTED)\".*\}/\1/p" "$1" |
            awk '{ sum[$1] += $2 } END { for (name in sum) print name, sum[name] }' | sort)
}

# make_certificate FOLDER NAME: tls.key and tls.crt, for that name and for loopback.
make_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$2" \
        -addext "subjectAltName=DNS:$2,IP:127.0.0.1" -keyout "$1/tls.key" -out "$1/tls.crt" 2>/dev/null
}

# boot KERNEL ARGUMENTS QEMU_OPTION...: runs a guest that has nothing of this machine's, with a
# kernel as VM_KERNEL names one. What it sends to its second serial port is unpacked into `results`.
boot() {
    local kernel

    kernel=$BUILD/vm/$(basename "${1:-default}" .deb)
    [[ -d $kernel ]] || VM_KERNEL=$1 "$TREE/scripts/vm-kernel.sh" "$kernel"
    timeout 900 qemu-system-x86_64 -accel tcg -cpu max,la57=off -smp 2 -m 1G -nodefaults \
        -display none -no-reboot -serial file:console -serial file:results.tgz \
        -kernel "$kernel/vmlinuz" "${@:3}" \
        -append "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable cryptomgr.notests $2" 3>&-
    cat console
    mkdir results
    tar -C results -xzf results.tgz
    [[ -e results/finished ]]
}
