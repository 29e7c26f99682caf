/*
 * Times the futex waits that may be for a lock, and sends the stacks of a weighted sample of them.
 *
 * A thread's memory can be read only as it leaves the CPU, before the length of its wait is known.
 * So the top of its stack is put aside then, and sent or dropped when the thread is back.
 *
 * Even an empty hook slows every switch on the machine. So the hook counts its work, and where that
 * is too much, user space keeps it in only for short windows.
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
/* Only the part of a wait that lies between these counts. */
volatile __u64 lock_waits_from_ns, lock_waits_until_ns;
__u64 lost_lock_waits;
/* The thread that waits in each slot, or 0. It is negated while its record is being written. */
int contenders[SAMPLER_LOCK_SLOTS];

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SAMPLER_LOCK_SLOTS);
    __type(key, __u32);
    __uint(value_size, SAMPLER_LOCK_RECORD);
} lock_records SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct lock_work);
} lock_work SEC(".maps");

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

    if (task->flags & (PF_KTHREAD | PF_EXITING) ||
        !arch__in_futex((void *)bpf_task_pt_regs(task), &command, &value))
        return false;
    command &= FUTEX_COMMAND;
    return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
           (value == 2 || value == 3 || (value & FUTEX_WAITERS && value != ~0U));
}

static __always_inline __u32 slot_of(int tid)
{
    return (__u32)tid % SAMPLER_LOCK_SLOTS;
}

static __always_inline struct sample_record *lock_record_of(int tid)
{
    __u32 slot = slot_of(tid);

    return bpf_map_lookup_elem(&lock_records, &slot);
}

/* Takes the thread's slot, and fills in its record but for the name and the stack's bytes. */
static __always_inline struct sample_record *claim_slot(struct task_struct *task,
                                                        struct draft *draft)
{
    int tid = task->pid, holder = __sync_val_compare_and_swap(&contenders[slot_of(tid)], 0, -tid);
    struct sample_record *record = lock_record_of(tid);

    if (holder && holder != tid && holder != -tid)
        __sync_fetch_and_add(&lost_lock_waits, 1);
    if (holder || !record)
        return 0;
    draft->time_ns = bpf_ktime_get_ns();
    draft_wait(draft, task);
    draft->flags |= RECORD_LOCK_WAIT;
    draft->stack_address = draft->user.sp - RED_ZONE;
    draft->stack_size = known_size(task, draft->stack_address) ?: SAMPLER_LOCK_STACK;
    if (draft->stack_size > SAMPLER_LOCK_STACK)
        draft->stack_size = SAMPLER_LOCK_STACK;
    fill_header(record, draft, 0);
    return record;
}

static __always_inline void set_contender(int tid, int value)
{
    __sync_lock_test_and_set(&contenders[slot_of(tid)], value);
}

static __always_inline void begin_lock_wait(struct task_struct *task, struct lock_work *work)
{
    struct draft draft = {.pid = process_id(task)};
    struct sample_record *record = is_target(task, draft.pid) ? claim_slot(task, &draft) : 0;

    work->waits++;
    if (!record)
        return;
    bpf_get_current_comm(record->thread_name, sizeof record->thread_name);
    copy_stack(record->stack, &draft, SAMPLER_LOCK_STACK, SAMPLER_LOCK_STACK);
    set_contender(task->pid, task->pid);
}

static __always_inline void end_lock_wait(int tid)
{
    const __u32 only = 0;
    struct lock_sampling *sampling = bpf_map_lookup_elem(&lock_samplings, &only);
    struct sample_record *record = lock_record_of(tid);
    /* A new window gets its start first, so this order never joins it to the last one. */
    __u64 until = lock_waits_until_ns, since = lock_waits_from_ns;
    __u64 now = bpf_ktime_get_ns(), weight, size;

    if (!sampling || !record || lock_waits_paused)
        return;
    if (record->time_ns >= since)
        since = record->time_ns;
    else
        record->flags |= RECORD_BEGAN_EARLIER;
    if (until > now)
        until = now;
    if (since >= until)
        return;
    sampling->waits++;
    weight = weigh(&sampling->stratum, until - since, threshold_ns(sampling->paid_ns, now));
    size = record->stack_size;
    pin(size);
    if (!weight || size > SAMPLER_LOCK_STACK)
        return;
    record->time_ns = until;
    record->wait = (struct wait_record){until - since, 0, weight, sampling->waits};
    sampling->waits = 0;
    if (bpf_ringbuf_output(&samples, record, sizeof *record + size, wakeup_flag()) != 0)
        __sync_fetch_and_add(&lost_lock_waits, 1);
    pay(&sampling->paid_ns, now, LOCK_COST_FACTOR);
}

/* The switch to it went unseen, so that wait has no known end, and must not run on. */
static __always_inline void drop_lock_wait(int tid)
{
    const struct sample_record *record = lock_record_of(tid);

    /* One that was found just as it ended is no loss. */
    if (record && !(record->flags & RECORD_STACK_APART))
        __sync_fetch_and_add(&lost_lock_waits, 1);
    set_contender(tid, 0);
}

static __always_inline void time_lock_waits(struct task_struct *previous, struct task_struct *next,
                                            bool preempted)
{
    const __u32 only = 0;
    struct lock_work *work = bpf_map_lookup_elem(&lock_work, &only);
    int leaving = previous->pid, coming = next->pid;

    if (!work)
        return;
    work->switches++;
    if (leaving && contenders[slot_of(leaving)] == leaving)
        drop_lock_wait(leaving);
    if (coming && contenders[slot_of(coming)] == coming) {
        set_contender(coming, -coming);
        end_lock_wait(coming);
        set_contender(coming, 0);
    }
    if (!preempted && previous->__state != TASK_RUNNING && may_wait_for_lock(previous))
        begin_lock_wait(previous, work);
}

/* One program for both, as a second one on the tracepoint costs more than all that it does. */
SEC("?tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];

    time_lock_waits(previous, next, (bool)arguments[0]);
    if (wait_cost_factor)
        time_waits(previous, next, (bool)arguments[0]);
    return 0;
}

/* Takes up the waits that began while the hook was out. The reader copies their stacks. */
SEC("?iter/task")
int find_lock_waits(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct sample_record *record;
    struct draft draft = {0};
    __u64 switches;

    if (!task || !may_wait_for_lock(task) || !is_off_cpu(task))
        return 0;
    switches = task->nvcsw + task->nivcsw;
    draft.pid = process_id(task);
    record = is_sampled(task, draft.pid) ? claim_slot(task, &draft) : 0;
    if (!record)
        return 0;
    record->flags |= RECORD_BEGAN_EARLIER | RECORD_STACK_APART;
    describe_other_task(record, task);
    bpf_seq_write(context->meta->seq, record, sizeof *record);
    set_contender(task->pid, task->pid);
    if (!is_off_cpu(task) || switches != task->nvcsw + task->nivcsw)
        __sync_val_compare_and_swap(&contenders[slot_of(task->pid)], task->pid, 0);
    return 0;
}
