/* The numbers that a task has in aeprof's PID namespace, which need not be the kernel's own. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define MAX_PID_NS_LEVEL 32

/* Set it to bpf_support__pid_namespace() before loading. */
const volatile __u32 pid_namespace_inode = 0;

/*
 * The thread's ID, or 0 if aeprof cannot see it. A task has a number in its own namespace and in
 * each one above; bpf_get_ns_current_pid_tgid knows only the first.
 */
static __always_inline __u32 pid_namespace__tid(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers);
    __u32 deepest = BPF_CORE_READ(pid, level);

#pragma nounroll
    for (__u32 level = 0; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
        if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace_inode)
            return BPF_CORE_READ(number, nr);
        number = (void *)number + bpf_core_type_size(struct upid);
    }
    return 0;
}

/* The ID of the thread's process, or 0. */
static __always_inline __u32 pid_namespace__pid(struct task_struct *task)
{
    return pid_namespace__tid(BPF_CORE_READ(task, group_leader));
}
