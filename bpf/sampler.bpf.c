/* Sends the registers and the live stack of a target on each timer tick, and tracks the targets. */
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "pid_namespace.h"
#include "sampler_types.h"
#include "x86_64.h"

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define BIRTH_SLOTS 4096
/* A thread's first function may pop a few words that lie above where its stack pointer began. */
#define TOP_MARGIN 64
/* A large array that was never touched leaves a hole in a live stack. */
#define MAX_HOLE (4 * PAGE_SIZE)

/* Keeps the compiler from testing one copy of a value and using another, unknown to the verifier.
 */
#define pin(value) asm volatile("" : "+r"(value))

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The reader comes by on its own timer, and is woken only when this much is waiting. */
const volatile __u64 wakeup_bytes = 0;
const volatile __u32 own_pid = 0;
const volatile bool has_cgroup = false;

__u64 lost_samples;
__u64 lost_processes;
__u64 unseen_processes;

/* Where the stacks of new threads began, by thread ID. A collision only makes a copy longer. */
static struct birth {
    __u64 stack_pointer;
    int tid;
} births[BIRTH_SLOTS];

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, SAMPLER_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, __u32);
} targets SEC(".maps");

/*
 * Targets that have left `targets` but are still freeing their memory. The value is the start time,
 * which tells such a process from a later one with its PID.
 */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, __u64);
} dying SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} cgroup SEC(".maps");

/* The new children in the cgroup that share their parent's memory, until the reader asks. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, __u32);
} borrowers SEC(".maps");

/* A sample that is about to be sent. */
struct draft {
    struct pt_regs user;
    __u64 time_ns;
    __u64 stack_address;
    __u64 stack_size;
    __u32 pid, tid;
    __u32 flags;
};

/* The functions with loops are global, so that the verifier walks each of them just once. */
__u32 visible_id(__u64 task);
__u32 readable_size(__u64 start);

__noinline __u32 visible_id(__u64 task)
{
    return pid_namespace__tid((struct task_struct *)task);
}

/* How much memory follows `start` before the mapping seems to end. */
__noinline __u32 readable_size(__u64 start)
{
    __u64 page = start & -PAGE_SIZE;
    __u64 end = page + PAGE_SIZE;
    char byte;

#pragma nounroll
    for (int i = 0; i < SAMPLER_MAX_STACK / PAGE_SIZE; i++) {
        page += PAGE_SIZE;
        if (bpf_probe_read_user(&byte, 1, (void *)page) == 0)
            end = page + PAGE_SIZE;
        else if (page - end >= MAX_HOLE)
            break;
    }
    return end - start;
}

static __always_inline __u32 process_id(struct task_struct *task)
{
    return visible_id((__u64)BPF_CORE_READ(task, group_leader));
}

/* Of the current task. */
static __always_inline bool is_in_cgroup(struct task_struct *task, __u32 pid)
{
    return has_cgroup && pid && pid != own_pid && !(task->flags & PF_KTHREAD) &&
           bpf_current_task_under_cgroup(&cgroup, 0) == 1;
}

static __always_inline bool is_sampled(struct task_struct *task, __u32 pid)
{
    const __u32 *mode = bpf_map_lookup_elem(&targets, &pid);
    const __u64 *start_time;

    if (mode)
        return *mode != TARGET_WAITING;
    if (!(task->flags & PF_EXITING))
        return false;
    start_time = bpf_map_lookup_elem(&dying, &pid);
    return start_time && *start_time == BPF_CORE_READ(task, group_leader, start_time);
}

static __always_inline struct birth *birth_of(int tid)
{
    __u64 slot = (__u32)tid;

    pin(slot);
    return &births[slot % BIRTH_SLOTS];
}

/* The bytes from `start` to the top of the stack that it lies in. */
static __always_inline __u64 live_size(struct task_struct *task, __u64 start)
{
    const struct birth *birth = birth_of(task->pid);
    __u64 size = birth->stack_pointer + TOP_MARGIN - start;

    if (birth->tid == task->pid && size <= SAMPLER_MAX_STACK)
        return size;
    size = BPF_CORE_READ(task, mm, start_stack) + TOP_MARGIN - start;
    if (size <= SAMPLER_MAX_STACK)
        return size;
    /* C libraries put a thread's control block above its stack, with its variables in between. */
    size = arch__thread_pointer(task) - start;
    if (size <= SAMPLER_MAX_STACK)
        return size;
    size = readable_size(start);
    return size < SAMPLER_MAX_STACK ? size : SAMPLER_MAX_STACK;
}

/*
 * Copies page by page, because a read that meets an absent page zeroes all of its destination.
 * `out` has room for `capacity` + `step` bytes, which is what the verifier can prove.
 */
static __always_inline void copy_stack(__u8 *out, const struct draft *draft, const __u64 capacity,
                                       const __u64 step)
{
    const __u8 *stack = (const __u8 *)draft->stack_address;
    __u64 size = draft->stack_size;
    __u64 done = PAGE_SIZE - draft->stack_address % PAGE_SIZE;

    if (done > size)
        done = size;
    pin(done);
    if (done > step)
        return;
    bpf_probe_read_user(out, done, stack);
    if (capacity == step) {
        __u64 rest = size - done;

        pin(rest);
        if (rest <= step)
            bpf_probe_read_user(out + done, rest, stack + done);
        return;
    }
#pragma nounroll
    for (__u64 offset = 0; offset < capacity; offset += step) {
        __u64 at = done + offset;
        __u64 copied = at;

        pin(copied);
        if (copied >= size)
            break;
        bpf_probe_read_user(out + at, step, stack + at);
    }
}

static __always_inline void fill(struct sample_record *record, void *context,
                                 const struct draft *draft)
{
    long kernel_bytes = 0;

    if (draft->flags & RECORD_IN_KERNEL)
        kernel_bytes = bpf_get_stack(context, record->kernel_stack, sizeof record->kernel_stack, 0);
    record->kernel_depth = kernel_bytes > 0 ? kernel_bytes / sizeof(__u64) : 0;
    record->time_ns = draft->time_ns;
    record->pid = draft->pid;
    record->tid = draft->tid;
    record->cpu = bpf_get_smp_processor_id();
    record->flags = draft->flags;
    record->stack_address = draft->stack_address;
    record->stack_size = draft->stack_size;
    bpf_get_current_comm(record->thread_name, sizeof record->thread_name);
    arch__dwarf_registers(record->registers, &draft->user);
}

/* Sends the sample if its stack fits `capacity`: the size of a reservation must be a constant. */
static __always_inline bool send(void *context, const struct draft *draft, const __u64 capacity)
{
    const __u64 step = capacity < PAGE_SIZE ? capacity : PAGE_SIZE;
    struct sample_record *record;
    bool urgent;

    if (draft->stack_size > capacity)
        return false;
    record = bpf_ringbuf_reserve(&samples, sizeof *record + capacity + step, 0);
    if (!record) {
        __sync_fetch_and_add(&lost_samples, 1);
        return true;
    }
    fill(record, context, draft);
    copy_stack(record->stack, draft, capacity, step);
    urgent = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >= wakeup_bytes;
    record->cost_ns = bpf_ktime_get_ns() - draft->time_ns;
    bpf_ringbuf_submit(record, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return true;
}

static __always_inline __u32 flags_of(struct task_struct *task, const struct pt_regs *interrupted,
                                      const struct pt_regs *user)
{
    bool in_kernel = arch__in_kernel(interrupted);
    bool no_user_stack =
        (task->flags & PF_EXITING) || !user->ip || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
    __u32 flags = in_kernel * RECORD_IN_KERNEL | no_user_stack * RECORD_NO_USER_STACK;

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

    if (!task->pid)
        return 0;
    draft.pid = process_id(task);
    if (!is_sampled(task, draft.pid) && !is_in_cgroup(task, draft.pid))
        return 0;
    draft.tid = visible_id(bpf_get_current_task());
    bpf_probe_read_kernel(&draft.user, sizeof draft.user, (void *)bpf_task_pt_regs(task));
    draft.flags = flags_of(task, &context->regs, &draft.user);
    if (!(draft.flags & RECORD_NO_USER_STACK)) {
        draft.stack_address = draft.user.sp - RED_ZONE;
        draft.stack_size = live_size(task, draft.stack_address);
    }
    /* Each sample is sent once, in the smallest size that holds it. */
    (void)(send(context, &draft, 1024) || send(context, &draft, 4096) ||
           send(context, &draft, 12 * 1024) || send(context, &draft, 32 * 1024) ||
           send(context, &draft, 96 * 1024) || send(context, &draft, SAMPLER_MAX_STACK));
    return 0;
}

/* A thread's variables can be many times the size of its live stack, so the true top is kept. */
static __always_inline void note_birth(struct task_struct *thread)
{
    const struct pt_regs *user = (void *)bpf_task_pt_regs(thread);
    struct birth *birth = birth_of(thread->pid);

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

    if (birth->tid == child->pid)
        birth->tid = 0;
    if (child->pid != child->tgid) {
        if (mode)
            note_birth(child);
        return 0;
    }
    pid = process_id(child);
    if (mode && *mode != TARGET_WATCHED && *mode != TARGET_WAITING) {
        const __u32 inherited = *mode == TARGET_FOLLOWED ? TARGET_FOLLOWED : TARGET_FORK;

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
    else if (mode && *mode == TARGET_FORK)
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
