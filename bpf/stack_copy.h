/* Copies the registers and the live stack of the current task into the ring of samples. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "sampler_types.h"
#include "targets.h"
#include "x86_64.h"

#define BIRTH_SLOTS 4096
/* A thread's first function may pop a few words that lie above where its stack pointer began. */
#define TOP_MARGIN 64
/* A large array that was never touched leaves a hole in a live stack. */
#define MAX_HOLE (4 * PAGE_SIZE)

/* Keeps the compiler from testing one copy of a value and using another, unknown to the verifier.
 */
#define pin(value) asm volatile("" : "+r"(value))

/* The reader comes by on its own timer, and is woken only when this much is waiting. */
const volatile __u64 wakeup_bytes = 0;

__u64 lost_samples, lost_waits;

struct birth {
    __u64 stack_pointer;
    int tid;
};

/* Where the stacks of new threads began, by thread ID. A collision only makes a copy longer. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, BIRTH_SLOTS);
    __type(key, __u32);
    __type(value, struct birth);
} births SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* A sample that is about to be sent. */
struct draft {
    struct pt_regs user;
    __u64 time_ns;
    __u64 stack_address;
    __u64 stack_size;
    struct wait_record wait;
    const __u64 *kernel_stack; /* a whole array, if it was taken earlier */
    int kernel_bytes;
    __u32 pid, tid;
    __u32 flags;
};

__u32 readable_size(__u64 start);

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

static __always_inline struct birth *birth_of(int tid)
{
    __u32 slot = (__u32)tid % BIRTH_SLOTS;

    return bpf_map_lookup_elem(&births, &slot);
}

/* The bytes from `start` to the top of the stack that it lies in, or 0 if that is unknown. */
static __always_inline __u64 known_size(struct task_struct *task, __u64 start)
{
    const struct birth *birth = birth_of(task->pid);
    __u64 size = birth ? birth->stack_pointer + TOP_MARGIN - start : 0;

    if (birth && birth->tid == task->pid && size <= SAMPLER_MAX_STACK)
        return size;
    size = BPF_CORE_READ(task, mm, start_stack) + TOP_MARGIN - start;
    if (size <= SAMPLER_MAX_STACK)
        return size;
    /* C libraries put a thread's control block above its stack, with its variables in between. */
    size = arch__thread_pointer(task) - start;
    return size <= SAMPLER_MAX_STACK ? size : 0;
}

static __always_inline __u64 live_size(struct task_struct *task, __u64 start)
{
    __u64 size = known_size(task, start) ?: readable_size(start);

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

static __always_inline void fill_header(struct sample_record *record, const struct draft *draft,
                                        long kernel_bytes)
{
    record->kernel_depth = kernel_bytes > 0 ? kernel_bytes / sizeof(__u64) : 0;
    record->time_ns = draft->time_ns;
    record->pid = draft->pid;
    record->tid = draft->tid;
    record->cpu = bpf_get_smp_processor_id();
    record->flags = draft->flags;
    record->wait = draft->wait;
    record->cgroup_id = bpf_get_current_cgroup_id();
    record->stack_address = draft->stack_address;
    record->stack_size = draft->stack_size;
    arch__dwarf_registers(record->registers, &draft->user);
}

static __always_inline void fill(struct sample_record *record, void *context,
                                 const struct draft *draft)
{
    long kernel_bytes = draft->kernel_bytes;

    if (draft->kernel_stack)
        bpf_probe_read_kernel(record->kernel_stack, sizeof record->kernel_stack,
                              draft->kernel_stack);
    else if (draft->flags & RECORD_IN_KERNEL)
        kernel_bytes = bpf_get_stack(context, record->kernel_stack, sizeof record->kernel_stack, 0);
    fill_header(record, draft, kernel_bytes);
    bpf_get_current_comm(record->thread_name, sizeof record->thread_name);
}

static __always_inline __u64 wakeup_flag(void)
{
    return bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >= wakeup_bytes ? BPF_RB_FORCE_WAKEUP
                                                                          : BPF_RB_NO_WAKEUP;
}

/* Sends the sample if its stack fits `capacity`: the size of a reservation must be a constant. */
static __always_inline bool send(void *context, const struct draft *draft, const __u64 capacity)
{
    const __u64 step = capacity < PAGE_SIZE ? capacity : PAGE_SIZE;
    struct sample_record *record;

    if (draft->stack_size > capacity)
        return false;
    record = bpf_ringbuf_reserve(&samples, sizeof *record + capacity + step, 0);
    if (!record) {
        __sync_fetch_and_add(draft->wait.weight_ns ? &lost_waits : &lost_samples, 1);
        return true;
    }
    fill(record, context, draft);
    copy_stack(record->stack, draft, capacity, step);
    record->cost_ns = bpf_ktime_get_ns() - draft->time_ns;
    bpf_ringbuf_submit(record, wakeup_flag());
    return true;
}

static __always_inline bool has_no_user_stack(struct task_struct *task, const struct pt_regs *user)
{
    return (task->flags & (PF_EXITING | PF_KTHREAD)) || !user->ip ||
           BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

static __always_inline void send_sample(void *context, struct task_struct *task,
                                        struct draft *draft)
{
    if (!(draft->flags & RECORD_NO_USER_STACK)) {
        draft->stack_address = draft->user.sp - RED_ZONE;
        draft->stack_size = live_size(task, draft->stack_address);
    }
    /* Each sample is sent once, in the smallest size that holds it. */
    (void)(send(context, draft, 1024) || send(context, draft, 4096) ||
           send(context, draft, 12 * 1024) || send(context, draft, 32 * 1024) ||
           send(context, draft, 96 * 1024) || send(context, draft, SAMPLER_MAX_STACK));
}
