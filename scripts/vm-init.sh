#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest that vm.sh boots. It runs /command among the host's files.
set -eu

/bin/busybox --install -s /bin
trap 'poweroff -f' EXIT
mkdir -p /dev /proc /sys /host
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
depmod
modprobe -a virtio_pci virtio_console virtiofs
ip link set lo up
echo 2 >/proc/sys/kernel/perf_event_paranoid # as upstream; Debian's 3 lets only root sample

# The kernel refuses a new user namespace inside a chroot, so the share takes the place of /.
mount -t virtiofs -o ro host /host
mkdir /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t cgroup2 cgroup /sys/fs/cgroup
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

# A shared folder may lie under one of the writable ones, which would hide it.
mkdir /share
mount -o bind /host /share
for folder in /tmp /var/tmp /run; do
    mount -t tmpfs scratch "/host$folder"
done
while read -r folder; do
    [ -d "/host$folder" ] && continue
    mkdir -p "/host$folder"
    mount -o bind "/share$folder" "/host$folder"
done </folders
for folder in /dev /proc /sys; do
    mount -o rbind "$folder" "/host$folder"
done
cp /command /bin/busybox /host/run

# The output goes through a file: a port can be opened only once, and a pipe would let a process
# that is left behind hold up the end.
# shellcheck disable=SC2016 # the inner shell expands these
exec switch_root /host /bin/bash -c '
    export PATH=/usr/sbin:/usr/bin:/sbin:/bin
    : >/run/output
    { setsid --wait bash /run/command </dev/null >>/run/output 2>&1; echo $? >/dev/ttyS1; } &
    until [[ -e /dev/vport0p1 || -e /dev/vport1p1 ]]; do sleep 0.05; done
    tail --follow --lines +1 --sleep-interval 0.2 --pid $! /run/output >/dev/vport?p1
    /run/busybox poweroff -f'
