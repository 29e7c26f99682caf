/*
 * Times the futex waits that may be for a lock, and sends the stacks of a weighted sample of them.
 *
 * It runs in every profile, so it has one hook, which a switch for any other reason leaves at once.
 * A thread's memory can be read only as it leaves the CPU, before the length of its wait is known.
 * So the top of its stack is put aside then, and sent or dropped when the thread is back.
 */
#pragma once

#include "off_cpu.h"

#define FUTEX_WAIT 0
#define FUTEX_WAIT_BITSET 9
#define FUTEX_COMMAND 0x7f
#define FUTEX_WAITERS 0x80000000U
/* Sending may take one part in this many of a CPU. It is low because the reader pays far more. */
#define LOCK_COST_FACTOR 2000

bool lock_waits_paused;
__u64 lock_waits_from_ns; /* a wait that began earlier counts from here */
__u64 lost_lock_waits;
/* The thread that waits in each slot, or 0. */
int contenders[SAMPLER_LOCK_SLOTS];

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SAMPLER_LOCK_SLOTS);
    __type(key, __u32);
    __uint(value_size, SAMPLER_LOCK_RECORD);
} lock_records SEC(".maps");

struct lock_sampling {
    __u64 paid_ns; /* as in struct arrival */
    __u64 waits;   /* since the last that was sent */
    struct stratum stratum;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct lock_sampling);
} lock_samplings SEC(".maps");

/*
 * A contended mutex holds 2, glibc's reader-writer lock 2 or 3, and a robust mutex or one of musl's
 * has the top bit. This spares nearly all parked threads. The stack settles the rest.
 */
static __always_inline bool may_wait_for_lock(struct task_struct *task)
{
    __u32 command, value;

    if (!arch__in_futex((void *)bpf_task_pt_regs(task), &command, &value))
        return false;
    command &= FUTEX_COMMAND;
    return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
           (value == 2 || value == 3 || (value & FUTEX_WAITERS && value != ~0U));
}

static __always_inline void begin_lock_wait(struct task_struct *task)
{
    __u32 slot = (__u32)task->pid % SAMPLER_LOCK_SLOTS;
    int *contender = &contenders[slot];
    struct sample_record *record = bpf_map_lookup_elem(&lock_records, &slot);
    struct draft draft = {.pid = process_id(task)};

    if (!record || !is_target(task, draft.pid))
        return;
    if (__sync_val_compare_and_swap(contender, 0, task->pid)) {
        __sync_fetch_and_add(&lost_lock_waits, 1);
        return;
    }
    draft.time_ns = bpf_ktime_get_ns();
    draft_wait(&draft, task);
    draft.flags |= RECORD_LOCK_WAIT;
    draft.stack_address = draft.user.sp - RED_ZONE;
    draft.stack_size = known_size(task, draft.stack_address) ?: SAMPLER_LOCK_STACK;
    if (draft.stack_size > SAMPLER_LOCK_STACK)
        draft.stack_size = SAMPLER_LOCK_STACK;
    fill_header(record, &draft, 0);
    bpf_get_current_comm(record->thread_name, sizeof record->thread_name);
    copy_stack(record->stack, &draft, SAMPLER_LOCK_STACK, SAMPLER_LOCK_STACK);
}

static __always_inline void end_lock_wait(__u32 slot)
{
    const __u32 only = 0;
    struct lock_sampling *sampling = bpf_map_lookup_elem(&lock_samplings, &only);
    struct sample_record *record = bpf_map_lookup_elem(&lock_records, &slot);
    __u64 now = bpf_ktime_get_ns(), since, weight, size;

    if (!sampling || !record || lock_waits_paused)
        return;
    since = record->time_ns > lock_waits_from_ns ? record->time_ns : lock_waits_from_ns;
    if (since >= now)
        return;
    sampling->waits++;
    weight = weigh(&sampling->stratum, now - since, threshold_ns(sampling->paid_ns, now));
    size = record->stack_size;
    pin(size);
    if (!weight || size > SAMPLER_LOCK_STACK)
        return;
    record->time_ns = now;
    record->wait = (struct wait_record){now - since, 0, weight, sampling->waits};
    sampling->waits = 0;
    if (bpf_ringbuf_output(&samples, record, sizeof *record + size, wakeup_flag()) != 0)
        __sync_fetch_and_add(&lost_lock_waits, 1);
    pay(&sampling->paid_ns, now, LOCK_COST_FACTOR);
}

SEC("tp_btf/sched_switch")
int on_lock_switch(__u64 *arguments)
{
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    int leaving = previous->pid, coming = next->pid;
    __u32 left = (__u32)leaving % SAMPLER_LOCK_SLOTS;
    __u32 slot = (__u32)coming % SAMPLER_LOCK_SLOTS;

    /* The switch to it went unseen, so that wait has no known end, and must not run on. */
    if (leaving && contenders[left] == leaving) {
        contenders[left] = 0;
        __sync_fetch_and_add(&lost_lock_waits, 1);
    }
    if (coming && contenders[slot] == coming) {
        end_lock_wait(slot);
        contenders[slot] = 0;
    }
    if (!(bool)arguments[0] && previous->__state != TASK_RUNNING &&
        !(previous->flags & (PF_KTHREAD | PF_EXITING)) && may_wait_for_lock(previous))
        begin_lock_wait(previous);
    return 0;
}
