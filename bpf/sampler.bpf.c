/* Sends the registers and the live stack of a target on each timer tick, and tracks the targets. */
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "lock_waits.h"
#include "off_cpu.h"
#include "sampler_types.h"
#include "stack_copy.h"
#include "targets.h"
#include "x86_64.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 lost_processes;
__u64 unseen_processes;

/* The new children that share their parent's memory, until the reader asks. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, __u32);
} borrowers SEC(".maps");

/* Whether this CPU is serving a soft interrupt. It is kept only where idle CPUs are looked at. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, bool);
} serving SEC(".maps");

static __always_inline bool *serving_here(void)
{
    const __u32 only = 0;

    return bpf_map_lookup_elem(&serving, &only);
}

static __always_inline int set_serving(bool value)
{
    bool *flag = serving_here();

    if (flag)
        *flag = value;
    return 0;
}

SEC("tp_btf/softirq_entry")
int on_softirq_entry(void)
{
    return set_serving(true);
}

SEC("tp_btf/softirq_exit")
int on_softirq_exit(void)
{
    return set_serving(false);
}

/* Of an idle CPU. */
static __always_inline bool is_working(void)
{
    const bool *flag = serving_here();

    return flag && *flag;
}

static __always_inline __u32 flags_of(struct task_struct *task, const struct pt_regs *interrupted,
                                      const struct pt_regs *user)
{
    bool in_kernel = arch__in_kernel(interrupted);
    __u32 flags =
        in_kernel * RECORD_IN_KERNEL | has_no_user_stack(task, user) * RECORD_NO_USER_STACK;

    if (in_kernel && arch__in_system_call(user))
        flags |= RECORD_IN_SYSTEM_CALL;
    if (bpf_core_field_exists(task->utask) && BPF_CORE_READ(task, utask, active_uprobe))
        flags |= RECORD_STEPPING;
    return flags;
}

/* Always returns 0, which tells perf to write no sample of its own. */
SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct draft draft = {.time_ns = bpf_ktime_get_ns()};

    if (!task->pid && !is_working())
        return 0;
    draft.pid = process_id(task);
    if (task->pid && !is_target(task, draft.pid))
        return 0;
    draft.tid = visible_id(bpf_get_current_task());
    bpf_probe_read_kernel(&draft.user, sizeof draft.user, (void *)bpf_task_pt_regs(task));
    draft.flags = flags_of(task, &context->regs, &draft.user);
    send_sample(context, task, &draft);
    return 0;
}

/* A thread's variables can be many times the size of its live stack, so the true top is kept. */
static __always_inline void note_birth(struct task_struct *thread)
{
    const struct pt_regs *user = (void *)bpf_task_pt_regs(thread);
    struct birth *birth = birth_of(thread->pid);

    if (!birth)
        return;
    birth->tid = thread->pid;
    bpf_probe_read_kernel(&birth->stack_pointer, sizeof birth->stack_pointer, &user->sp);
}

static __always_inline void note_memory(struct task_struct *child, __u32 pid)
{
    if (child->mm == bpf_get_current_task_btf()->mm)
        bpf_map_update_elem(&borrowers, &pid, &pid, BPF_ANY);
    else
        bpf_map_delete_elem(&borrowers, &pid);
}

/* Runs before the child does, so whatever is known of an earlier holder of its PID goes in time. */
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    struct task_struct *child = (struct task_struct *)arguments[1];
    __u32 parent_pid = process_id(bpf_get_current_task_btf());
    const __u32 *mode = bpf_map_lookup_elem(&targets, &parent_pid);
    struct birth *birth = birth_of(child->pid);
    __u32 pid;

    if (birth && birth->tid == child->pid)
        birth->tid = 0;
    if (child->pid != child->tgid) {
        if (mode || everything)
            note_birth(child);
        return 0;
    }
    pid = process_id(child);
    if (everything && pid)
        note_memory(child, pid);
    if (mode && *mode != TARGET_WATCHED && *mode != TARGET_WAITING) {
        const __u32 inherited = *mode == TARGET_WITH_FORKS ? TARGET_FORK : *mode;

        if (bpf_map_update_elem(&targets, &pid, &inherited, BPF_ANY) != 0)
            __sync_fetch_and_add(&lost_processes, 1);
        if (has_cgroup)
            note_memory(child, pid);
    } else if (bpf_map_lookup_elem(&targets, &pid)) {
        bpf_map_delete_elem(&targets, &pid);
    }
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(void)
{
    __u32 pid = process_id(bpf_get_current_task_btf());
    __u32 *mode = bpf_map_lookup_elem(&targets, &pid);

    if (mode && *mode == TARGET_WAITING)
        *mode = TARGET_FOLLOWED;
    else if (mode && (*mode == TARGET_FORK || *mode == TARGET_OWN))
        bpf_map_delete_elem(&targets, &pid);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 start_time = BPF_CORE_READ(task, group_leader, start_time);
    __u32 pid;

    if (BPF_CORE_READ(task, signal, live.counter) != 0)
        return 0;
    pid = process_id(task);
    if (!bpf_map_lookup_elem(&targets, &pid)) {
        if (is_in_cgroup(task, pid))
            __sync_fetch_and_add(&unseen_processes, 1);
        return 0;
    }
    if (is_sampled(task, pid))
        bpf_map_update_elem(&dying, &pid, &start_time, BPF_ANY);
    bpf_map_delete_elem(&targets, &pid);
    return 0;
}
