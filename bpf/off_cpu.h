/*
 * Times the waits of the targets' threads, and sends the stacks of a weighted sample of them.
 * These programs are part of the sampler's object, and are loaded only for --off-cpu.
 */
#pragma once

#include "stack_copy.h"

#define TASK_RUNNING 0
#define MIN_THRESHOLD_NS 1024ULL
#define MAX_DOUBLINGS 20 /* so a wait of 1.1 s is always kept */
/* A copy that took longer was interrupted, and must not raise the threshold for long. */
#define MAX_COPY_NS 100000
#define BACKLOG_PER_DOUBLING_NS (1 << 23)

/* How many nanoseconds must pass on a CPU to pay for one that was spent on a kept wait, or 0. */
const volatile __u64 wait_cost_factor = 0;

bool waits_paused;
bool waits_discarded; /* by `cut_waits` */

/*
 * A thread's short waits are laid end to end and cut into strata. The wait that covers a random
 * point of a stratum stands for all of it. This is unbiased, and cannot keep step with the program.
 */
struct stratum {
    __u32 length, point, covered;
};

struct waiter {
    __u64 since_ns;  /* when it left the CPU, or 0 while it runs */
    __u64 run_delay; /* the kernel's sum of its time on run queues, at that moment */
    struct stratum stratum;
    bool preempted;
};

/* Made only outside the scheduler, under whose locks memory cannot safely be allocated. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct waiter);
} waiters SEC(".maps");

/* A wait that was kept, between the switch to its thread and that thread's first steps. */
struct arrival {
    int tid; /* 0 if there is none */
    int kernel_bytes;
    __u64 switches; /* to targets, since the last wait that was sent */
    __u64 paid_ns;  /* when this CPU will have paid for the waits that it has kept */
    __u64 time_ns, length_ns, weight_ns, run_delay;
    bool preempted;
    __u64 kernel_stack[SAMPLER_KERNEL_FRAMES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct arrival);
} arrivals SEC(".maps");

static struct sample_record sleeper;

static __always_inline struct arrival *this_arrival(void)
{
    const __u32 only = 0;

    return bpf_map_lookup_elem(&arrivals, &only);
}

/* Most tasks have no storage at all, and for them the helper is not even called. */
static __always_inline struct waiter *waiter_of(struct task_struct *task)
{
    return task->bpf_storage ? bpf_task_storage_get(&waiters, task, 0, 0) : 0;
}

/* The length from which every wait is kept. It doubles as the CPU falls behind with paying. */
static __always_inline __u64 threshold_ns(__u64 paid_ns, __u64 now)
{
    __u64 doublings = paid_ns > now ? (paid_ns - now) / BACKLOG_PER_DOUBLING_NS : 0;

    return MIN_THRESHOLD_NS << (doublings < MAX_DOUBLINGS ? doublings : MAX_DOUBLINGS);
}

/* Adds the cost of a copy that began at `start_ns` to a CPU's debt. */
static __always_inline void pay(__u64 *paid_ns, __u64 start_ns, __u64 factor)
{
    __u64 now = bpf_ktime_get_ns();
    __u64 cost_ns = now - start_ns < MAX_COPY_NS ? now - start_ns : MAX_COPY_NS;

    *paid_ns = (*paid_ns > now ? *paid_ns : now) + cost_ns * factor;
}

/* The time that a wait stands for, or 0 if it is passed over. */
static __always_inline __u64 weigh(struct stratum *stratum, __u64 length, __u64 threshold)
{
    __u64 end, weight = 0;

    if (length >= threshold)
        return length;
    /* One that was begun in a rush would be far too coarse now. Dropping it adds no bias. */
    if (stratum->length > 4 * threshold)
        *stratum = (struct stratum){0};
    end = stratum->covered + length;
    if (stratum->point >= stratum->covered && stratum->point < end)
        weight = stratum->length;
    if (end >= stratum->length) {
        end -= stratum->length;
        stratum->length = threshold;
        stratum->point = bpf_get_prandom_u32() & (threshold - 1);
        if (stratum->point < end)
            weight += threshold;
    }
    stratum->covered = end;
    return weight;
}

static __always_inline void end_wait(struct task_struct *task, struct waiter *waiter, __u64 now)
{
    /* Atomic, because `cut_waits` may be taking the same time on another CPU. */
    __u64 since = __sync_lock_test_and_set(&waiter->since_ns, 0);
    struct arrival *arrival = this_arrival();

    if (!arrival || !since || since >= now || waits_paused)
        return;
    arrival->switches++;
    arrival->weight_ns = weigh(&waiter->stratum, now - since, threshold_ns(arrival->paid_ns, now));
    if (!arrival->weight_ns) {
        arrival->tid = 0;
        return;
    }
    arrival->tid = task->pid;
    arrival->time_ns = now;
    arrival->length_ns = now - since;
    arrival->run_delay = waiter->run_delay;
    arrival->preempted = waiter->preempted;
    /* Here the stack is still as it slept, with no frames of ours on it. */
    arrival->kernel_bytes =
        bpf_get_task_stack(task, arrival->kernel_stack, sizeof arrival->kernel_stack, 0);
}

/* At each switch. */
static __always_inline void time_waits(struct task_struct *previous, struct task_struct *next,
                                       bool preempted)
{
    struct waiter *leaving = waiter_of(previous);
    struct waiter *coming = waiter_of(next);
    __u64 now = 0;

    if (leaving) {
        now = bpf_ktime_get_ns();
        leaving->preempted = preempted || previous->__state == TASK_RUNNING;
        leaving->run_delay = previous->sched_info.run_delay;
        leaving->since_ns = now;
    }
    if (coming)
        end_wait(next, coming, now ?: bpf_ktime_get_ns());
}

static __always_inline void draft_wait(struct draft *draft, struct task_struct *task)
{
    draft->tid = pid_namespace__tid(task);
    bpf_probe_read_kernel(&draft->user, sizeof draft->user, (void *)bpf_task_pt_regs(task));
    draft->flags = has_no_user_stack(task, &draft->user) * RECORD_NO_USER_STACK |
                   arch__in_system_call(&draft->user) * RECORD_IN_SYSTEM_CALL;
}

/* Runs in the thread that waited, whose user stack has not changed since it left the CPU. */
static __always_inline int send_arrival(void *context)
{
    struct arrival *arrival = this_arrival();
    struct task_struct *task;
    __u64 queued_ns;

    if (!arrival || !arrival->tid)
        return 0;
    task = bpf_get_current_task_btf();
    if (arrival->tid != task->pid)
        return 0;
    arrival->tid = 0;

    struct draft draft = {.time_ns = arrival->time_ns, .pid = process_id(task)};

    if (is_target(task, draft.pid)) {
        /* The kernel has just added this wait to `run_delay`, which spares a hook on wake-ups. */
        queued_ns = task->sched_info.run_delay - arrival->run_delay;
        if (arrival->preempted || queued_ns > arrival->length_ns)
            queued_ns = arrival->length_ns;
        draft.wait = (struct wait_record){arrival->length_ns - queued_ns, queued_ns,
                                          arrival->weight_ns, arrival->switches};
        arrival->switches = 0;
        draft.kernel_stack = arrival->kernel_stack;
        draft.kernel_bytes = arrival->kernel_bytes;
        draft_wait(&draft, task);
        send_sample(context, task, &draft);
    }
    pay(&arrival->paid_ns, arrival->time_ns, wait_cost_factor);
    return 0;
}

SEC("?tp_btf/sched_exit_tp")
int on_arrival(void *context)
{
    return send_arrival(context);
}

/* For kernels without that tracepoint: a kprobe on finish_task_switch. */
SEC("?kprobe")
int on_arrival_probed(void *context)
{
    return send_arrival(context);
}

static __always_inline struct waiter *enrol(struct task_struct *task)
{
    return bpf_task_storage_get(&waiters, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* This and the next are attached after the programs that keep `targets`, and so run after them. */
SEC("?tp_btf/sched_process_fork")
int enrol_child(__u64 *arguments)
{
    struct task_struct *child = (void *)arguments[1];
    struct waiter *waiter = is_target(child, process_id(child)) ? enrol(child) : 0;

    if (waiter) {
        waiter->preempted = true;
        waiter->since_ns = bpf_ktime_get_ns();
    }
    return 0;
}

SEC("?tp_btf/sched_process_exec")
int enrol_program(void)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (is_target(task, process_id(task)))
        enrol(task);
    return 0;
}

static __always_inline bool is_off_cpu(struct task_struct *task)
{
    return !BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) && !task->exit_state;
}

/* Starts the clocks of the threads that were there before their process became a target. */
SEC("?iter/task")
int enrol_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct waiter *waiter;

    if (!task || waiter_of(task) || (task->flags & PF_KTHREAD) ||
        !is_sampled(task, process_id(task)))
        return 0;
    waiter = enrol(task);
    if (waiter && is_off_cpu(task)) {
        waiter->preempted = task->__state == TASK_RUNNING;
        waiter->run_delay = task->sched_info.run_delay;
        __sync_val_compare_and_swap(&waiter->since_ns, 0, bpf_ktime_get_ns());
    }
    return 0;
}

static __always_inline void describe_other_task(struct sample_record *record,
                                                struct task_struct *task)
{
    record->cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
    BPF_CORE_READ_STR_INTO(&record->thread_name, task, comm);
}

/* The reader copies the user stack itself: only the current task's memory can be read from here. */
static __always_inline void write_sleeper(struct bpf_iter__task *context, struct task_struct *task,
                                          struct draft *draft)
{
    long kernel_bytes =
        bpf_get_task_stack(task, sleeper.kernel_stack, sizeof sleeper.kernel_stack, 0);

    draft_wait(draft, task);
    draft->stack_address = draft->user.sp - RED_ZONE;
    draft->stack_size = known_size(task, draft->stack_address) ?: SAMPLER_MAX_STACK;
    fill_header(&sleeper, draft, kernel_bytes);
    describe_other_task(&sleeper, task);
    bpf_seq_write(context->meta->seq, &sleeper, sizeof sleeper);
}

/* Ends the waits that are in progress, writes them out, and begins them anew. */
SEC("?iter/task")
int cut_waits(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct draft draft = {0};
    struct waiter *waiter;
    __u64 since;

    if (!task)
        return 0;
    waiter = waiter_of(task);
    if (!waiter)
        return 0;
    if (waits_discarded)
        waiter->stratum = (struct stratum){0};
    since = waiter->since_ns;
    draft.time_ns = bpf_ktime_get_ns();
    if (!since || !is_off_cpu(task) ||
        __sync_val_compare_and_swap(&waiter->since_ns, since, draft.time_ns) != since)
        return 0;
    draft.pid = process_id(task);
    draft.wait.weight_ns = draft.time_ns - since;
    if (waiter->preempted)
        draft.wait.runnable_ns = draft.wait.weight_ns;
    else
        draft.wait.blocked_ns = draft.wait.weight_ns;
    if (!waits_discarded && is_sampled(task, draft.pid))
        write_sleeper(context, task, &draft);
    return 0;
}
