#!/usr/bin/env bats
# The self-contained binary, on a machine that has nothing else.

load helpers

@test "the self-contained binary runs every command in a bare guest" {
    furnish root/work
    install -D "$(command -v busybox)" root/bin/busybox
    install "$BUILD/aeprof-static" root/bin/aeprof
    mv root/work/bare-init.sh root/init
    (cd root && find . | busybox cpio -o -H newc >../initramfs)

    boot "$VM_KERNEL" '' -initrd initramfs
    assert_both results
    grep -q '^Launching: yes, with exact counts' results/checks
    grep -q mailbox_send results/sites
    grep -q mailbox_send results/run.html
    assert_metrics results/metrics results/truth
}
