#!/bin/bash
# Unpacks a Debian kernel into FOLDER as `vmlinuz` and `root`, the start of an initramfs.
# Nothing is installed. VM_KERNEL is a package's name or a .deb file.
set -euo pipefail

readonly folder=${1:?usage: $0 FOLDER} kernel=${VM_KERNEL:-linux-image-cloud-amd64}

mkdir -p "$(dirname "$folder")"
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT

download() {
    local image

    # A name without a version stands for the newest image, on which it depends.
    image=$(apt-cache depends "$kernel" | awk '/Depends: linux-image-/ { print $2; exit }')
    (cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${image:-$kernel}") &&
        mv "$work"/*.deb "$work/package"
}

if [[ $kernel == *.deb ]]; then
    cp "$kernel" "$work/package"
elif ! download; then
    echo "$0: cannot download $kernel; on Debian run apt-get update, and elsewhere set" \
        "VM_KERNEL to the .deb file of a Debian cloud kernel" >&2
    exit 1
fi

dpkg-deb --extract "$work/package" "$work/files"
images=("$work"/files/boot/vmlinuz-*)
modules=$work/kernel/root/lib/modules/${images[0]##*/vmlinuz-}
mkdir -p "$modules"
mv "${images[0]}" "$work/kernel/vmlinuz"
find "$work/files" \( -name 'virtio*.ko*' -o -name 'fuse.ko*' \) -exec mv -t "$modules" {} +
mv -T "$work/kernel" "$folder"
