#!/usr/bin/env bats
# The package and a clone, each in a copy of a clean Debian root.

load helpers

NEW_KERNEL=linux-image-6.12-cloud-amd64

setup_file() {
    [[ $DEBIAN_ROOT ]] || DEBIAN_ROOT=$BATS_FILE_TMPDIR/debian
    export DEBIAN_ROOT
    [[ -d $DEBIAN_ROOT ]] || unshare --mount debootstrap --variant=minbase bookworm "$DEBIAN_ROOT"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp -a "$DEBIAN_ROOT" root
    furnish root/work
}

# inside SCRIPT: its mounts and processes are in namespaces of its own, and end with it.
inside() {
    # shellcheck disable=SC2016 # the inner shell expands it
    env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
        unshare --mount --pid --fork --kill-child sh -ec '
            mount --bind root root
            mount -t proc proc root/proc
            mount -o rbind /sys root/sys
            mount -o rbind /dev root/dev
            chroot root bash -ec "cd /work; $1"' inside "$1" 3>&-
}

install_package() {
    cp "$BUILD"/aeprof_*.deb root/work
    inside "apt-get -qq update; apt-get -qq install --no-install-recommends ./aeprof_*.deb $*"
    rm root/work/*.deb
}

# boot_root KERNEL SCRIPT [ARGUMENTS]: boots the root in a guest, where systemd runs the script.
boot_root() {
    mkfs.ext4 -q -d root disk 2G
    boot "$1" "root=/dev/nvme0n1 rw rootwait init=/lib/systemd/systemd ${3:-} systemd.run=/work/$2 \
        systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force" \
        -drive file=disk,format=raw,if=none,id=disk -device nvme,drive=disk,serial=disk
}

# assert_unit_works KERNEL SETTINGS...
assert_unit_works() {
    local list="${*:2}" settings

    install_package systemd curl procps
    mkdir root/etc/aeprof
    make_certificate root/etc/aeprof aeprof
    boot_root "$1" systemd-guest.sh "settings=${list// /,}"

    [ ! -s results/verified ]
    for settings in $list; do
        assert_metrics "results/$settings/metrics" "results/$settings"/truth.[12]
        gzip -t <"results/$settings/pprof"
        grep -Eq '^Uid:\s[1-9]' "results/$settings/status"
        grep -qx Result=success "results/$settings/unit"
        grep -qx NRestarts=0 "results/$settings/unit"
    done
}

@test "the package installs, runs both main commands, and leaves nothing behind" {
    install_package
    inside './both.sh aeprof; dpkg --verify aeprof; dpkg --purge aeprof'
    assert_both root/work
    [ -z "$(find root/usr root/etc -name '*aeprof*')" ]
}

@test "a clone works by the README's first commands, for a user with sudo" {
    git clone -q --bare --no-local "$TREE" root/work/aeprof.git
    awk '/^```/ { if (inside) exit; inside = 1; next } inside' "$TREE/README.md" >root/work/readme.sh
    printf '#!/bin/sh\nexec sudo aeprof "$@"\n' >root/work/aeprof
    inside 'apt-get -qq update; apt-get -qq install --no-install-recommends git sudo
        useradd -m user; echo "user ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/user
        chmod +x aeprof; chown -R user .
        runuser -l user -c "set -e; git clone -q file:///work/aeprof.git; cd aeprof
            bash -e /work/readme.sh; cd /work; ./both.sh ./aeprof"'
    assert_both root/work
    grep -q mailbox_send root/home/user/aeprof/build/demo.html
    [ -z "$(find root/home/user/aeprof -user root)" ]
}

@test "the systemd unit follows a service across a restart, also with --patch and TLS" {
    assert_unit_works "$VM_KERNEL" default patch
}

@test "on a new kernel the unit also works with the read-only drop-in" {
    assert_unit_works "$NEW_KERNEL" default read-only
    # Neither CAP_DAC_OVERRIDE nor CAP_SYS_ADMIN.
    ((!(0x$(awk '/^CapBnd/ { print $2 }' results/read-only/status) & (1 << 1 | 1 << 21))))
}

@test "Docker builds the image, and its container counts a process of the host" {
    inside 'apt-get -qq update; apt-get -qq install --no-install-recommends systemd docker.io apparmor'
    install -D -t root/work/build "$BUILD/aeprof-static"
    cp -r "$TREE/deploy" root/work
    boot_root "$VM_KERNEL" docker-guest.sh

    grep -q '^  NO  *BPF' results/unprivileged
    for target in pid cgroup; do
        "$AEPROF" report -q "results/$target.aeprof" --json profile.json
        cp "results/$target.truth" truth
        assert_truth exact "$COUNTED"
    done
}
