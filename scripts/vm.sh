#!/bin/bash
# Runs a command as root in an emulated guest with Debian's kernel, and exits with its status.
# The guest has two CPUs, no network, and the host's files, read-only. docs/testing.md has more.
set -euo pipefail

readonly BROKEN=125
scripts=$(dirname "$(realpath "$0")")
BUILD=$(realpath -m "${BUILD:-$scripts/../build}")
kernel=$BUILD/vm/$(basename "${VM_KERNEL:-default}" .deb)

die() {
    echo "$0: $*" >&2
    exit "$BROKEN"
}

make_initramfs() {
    cp -r "$kernel/root" "$work/root"
    install -D "$(command -v busybox)" "$work/root/bin/busybox"
    install "$scripts/vm-init.sh" "$work/root/init"
    printf '%s\n' "${folders[@]}" >"$work/root/folders"
    printf 'cd %q && HOME=/tmp BUILD=%q exec %s\n' "$(pwd -P)" "$BUILD" "${*@Q}" \
        >"$work/root/command"
    (cd "$work/root" && find . | busybox cpio -o -H newc >../initramfs 2>/dev/null)
}

# QEMU's virtiofsd has no read-only mode, so it is given read-only mounts that only it sees.
share_files() {
    local daemon

    daemon=$(PATH=/usr/libexec:/usr/lib/qemu:$PATH command -v virtiofsd)
    mkdir "$work/share"
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount bash -ec '
        for folder in "${@:3}"; do mount --bind -o ro "$folder" "$2/share$folder"; done
        exec "$1" --socket-path="$2/socket" -o source="$2/share" -o cache=always' \
        share "$daemon" "$work" / /usr "${folders[@]}" >"$work/share.log" 2>&1 &
    children+=("$!")
    until [[ -S $work/socket ]]; do
        kill -0 "$!" 2>/dev/null || die "cannot share the host's files: $(cat "$work/share.log")"
        sleep 0.05
    done
}

boot() {
    touch "$work/output" "$work/console" "$work/status"
    timeout --foreground "${VM_TIMEOUT:-900}" qemu-system-x86_64 \
        -accel tcg -cpu max,la57=off -smp 2 -m 2G -nodefaults -display none -no-reboot \
        -object memory-backend-memfd,id=memory,size=2G,share=on -numa node,memdev=memory \
        -kernel "$kernel/vmlinuz" -initrd "$work/initramfs" \
        -append 'console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable cryptomgr.notests' \
        -serial "file:$work/console" -serial "file:$work/status" \
        -chardev "socket,id=share,path=$work/socket" \
        -device vhost-user-fs-pci,chardev=share,tag=host \
        -chardev "file,id=output,path=$work/output" \
        -device virtio-serial -device virtserialport,chardev=output &
    children+=("$!")
    tail --follow --lines +1 --sleep-interval 0.1 --pid "$!" "$work/output" &
    wait "$!"
}

# shellcheck disable=SC2317 # a trap calls it
clean_up() {
    kill "${children[@]}" 2>/dev/null || true
    wait
    rm -rf --one-file-system "$work"
}

(($#)) || die "no command; usage: $0 COMMAND [ARGUMENT...]"
((EUID == 0)) || die "sharing the host's files takes root; run it with sudo"
for program in qemu-system-x86_64 busybox virtiofsd; do
    PATH=/usr/libexec:/usr/lib/qemu:$PATH command -v "$program" >/dev/null ||
        die "$program is missing; run $scripts/install-deps.sh --vm"
done
[[ -d $kernel ]] || "$scripts/vm-kernel.sh" "$kernel" || exit "$BROKEN"

folders=("$(dirname "$scripts")" "$BUILD" "$(pwd -P)")
children=()
work=$(mktemp -d)
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

make_initramfs "$@"
share_files
boot
status=$(tr -dc 0-9 <"$work/status")
[[ $status ]] || die "the guest crashed or ran out of time; its console ends:" \
    "$(tail -n 40 "$work/console")"
exit "$status"
