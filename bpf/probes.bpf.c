/* Counts sites and times calls at uprobes, and closes a group of probes that costs too much. */
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "pid_namespace.h"
#include "probe_types.h"
#include "x86_64.h"

/* A trap takes longer than this, so a second run so soon is another probe on the same one. */
#define SAME_TRAP_NS 350
#define MAX_DELAY_TURNS 200
#define CALLS_TO_JUDGE 64
/* All of the time, in the scheduler's averages. */
#define ALL_TIME 1024
#define MOST_STRETCH 32

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct probe probes[MAX_PROBES];
struct group_state groups[MAX_GROUPS];
struct probe_settings settings;

#include "traffic.h" /* it reads `groups` */

#define PER_CPU(name, value_type, count)                                                           \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);                                                   \
        __uint(max_entries, count);                                                                \
        __type(key, __u32);                                                                        \
        __type(value, struct value_type);                                                          \
    } name SEC(".maps")

PER_CPU(tallies, tally, MAX_TALLIES);
PER_CPU(timers, timer, MAX_TIMERS);
PER_CPU(cpus, cpu_state, 1);
PER_CPU(gauges, gauge_readings, 1);

/* Of struct alarm. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 256 * 1024);
} alarms SEC(".maps");

/* The PIDs of the processes that have probes. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_GROUPS);
    __type(key, __u32);
    __type(value, __u32);
} probed SEC(".maps");

/* Clocks that only go forward. The difference of two readings is what happened during a call. */
struct thread_clocks {
    __u64 probe_ns, off_cpu_ns;
    __u64 switched_out_ns;
    __u64 charged_ns[MAX_TIMERS];
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, __u32);
    __type(value, struct thread_clocks);
} threads SEC(".maps");

/* The probe clock is turned back for a moment at each call, so it must not start at 0. */
static const struct thread_clocks new_thread = {.probe_ns = 1ULL << 32};

/*
 * A call is known by its frame's address, so there is no stack of calls to go wrong: one that is
 * left by longjmp or an exception is overwritten or forgotten.
 */
struct call_key {
    __u64 frame;
    __u32 tid, timer;
};

struct call {
    __u64 start_ns, probe_ns, off_cpu_ns, charged_ns;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct call_key);
    __type(value, struct call);
} calls SEC(".maps");

/* These are global, so that the verifier walks their loops once. */
int wait_until(__u64 deadline_ns);
int read_gauges(__u64 open_ns, __s64 count);

__noinline int wait_until(__u64 deadline_ns)
{
#pragma nounroll
    for (int i = 0; i < MAX_DELAY_TURNS && bpf_ktime_get_ns() < deadline_ns; i++)
        continue;
    return 0;
}

__noinline int read_gauges(__u64 open_ns, __s64 count)
{
    const __u32 only = 0;
    struct gauge_readings *readings = bpf_map_lookup_elem(&gauges, &only);

    if (!readings)
        return 0;
    readings->last.count = count;
#pragma nounroll
    for (__u32 i = 0; i < MAX_GAUGES && i < settings.gauge_count; i++)
        bpf_probe_read_user(&readings->last.values[i], sizeof(__u64), (void *)settings.gauges[i]);
    if (readings->open_ns != open_ns) {
        readings->open_ns = open_ns;
        bpf_probe_read_kernel(&readings->first, sizeof(readings->first), &readings->last);
    }
    return 0;
}

static __always_inline void sound(struct alarm alarm)
{
    bpf_ringbuf_output(&alarms, &alarm, sizeof(alarm), BPF_RB_FORCE_WAKEUP);
}

static __always_inline __u64 less(__u64 value, __u64 taken)
{
    return value > taken ? value - taken : 0;
}

static __always_inline void count(const struct pt_regs *regs, const struct probe *probe,
                                  struct tally *tally)
{
    __s64 weight = 1;
    __u32 outcome = 0, part_number = probe->part - 1;
    struct tally *part;

    if (probe->kind == PROBE_BRANCH) {
        outcome = arch__branch_taken(regs, probe->operand);
    } else if (probe->kind == PROBE_REGISTER) {
        __u32 unused_bits = (64 - 8 * probe->bytes) & 63;
        __u64 value = arch__register(regs, probe->operand) << unused_bits >> unused_bits;

        outcome = value == 0;
        if (value && probe->adds_result)
            weight = value;
    }
    /* Another thread can preempt a uprobe program on its CPU, hence the atomic adds. */
    for (int i = 0; i < QUANTITIES; i++)
        __sync_fetch_and_add(&tally->value[i],
                             weight * (outcome ? probe->effect[1][i] : probe->effect[0][i]));
    part = bpf_map_lookup_elem(&tallies, &part_number);
    if (part)
        __sync_fetch_and_add(&part->value[QUANTITY_COUNT], outcome
                                                               ? probe->effect[1][QUANTITY_COUNT]
                                                               : probe->effect[0][QUANTITY_COUNT]);
}

static __always_inline __u32 bucket_of(__u64 ns)
{
    __u64 value = ns >> (HISTOGRAM_FIRST_BIT - HISTOGRAM_STEP_BITS);
    __u32 doublings = 0;

    if (ns >> HISTOGRAM_FIRST_BIT == 0)
        return 0;
    /* No branches: each would double the verifier's work. */
    for (__u32 bits = 16; bits; bits /= 2) {
        __u32 shift = (__u32)(-(value >> (bits + HISTOGRAM_STEP_BITS)) >> 63) * bits;

        value >>= shift;
        doublings += shift;
    }
    return (doublings << HISTOGRAM_STEP_BITS) + value % (1 << HISTOGRAM_STEP_BITS);
}

#include "asks.h"

/* Returns whether the calls have turned out too short to be timed. */
static __always_inline bool end_call(const struct call_key *key, struct thread_clocks *thread,
                                     const struct group_state *group, __u64 now)
{
    const struct call *call = bpf_map_lookup_elem(&calls, key);
    struct timer *timer = bpf_map_lookup_elem(&timers, &key->timer);
    __u64 *charged = &thread->charged_ns[key->timer % MAX_TIMERS];
    __u64 wall, cpu;

    if (!call || !timer || call->start_ns < group->open_ns || call->probe_ns > thread->probe_ns)
        return false;
    wall = less(now - call->start_ns, thread->probe_ns - call->probe_ns);
    cpu = less(wall, thread->off_cpu_ns - call->off_cpu_ns + *charged - call->charged_ns);
    *charged += cpu;
    bpf_map_delete_elem(&calls, key);
    __sync_fetch_and_add(&timer->calls, 1);
    __sync_fetch_and_add(&timer->wall_ns, wall);
    __sync_fetch_and_add(&timer->cpu_ns, cpu);
    __sync_fetch_and_add(&timer->buckets[bucket_of(wall) % HISTOGRAM_BUCKETS], 1);
    return timer->calls >= CALLS_TO_JUDGE && timer->wall_ns < timer->calls * settings.shortest_ns;
}

/*
 * A trap's whole cost is booked just after its probe's clock reading. So a call is relieved of its
 * entry's trap and of those inside it. Returns as end_call does.
 */
static __always_inline bool time_call(const struct pt_regs *regs, const struct probe *probe,
                                      const struct group_state *group, __u64 now, __u64 trap_ns,
                                      __u64 new_cost_ns)
{
    struct call_key key = {.tid = bpf_get_current_pid_tgid(), .timer = probe->timer};
    struct thread_clocks *thread = bpf_map_lookup_elem(&threads, &key.tid);
    bool too_short = false;

    if (!thread && probe->kind == PROBE_ENTRY) {
        bpf_map_update_elem(&threads, &key.tid, &new_thread, BPF_NOEXIST);
        thread = bpf_map_lookup_elem(&threads, &key.tid);
    }
    if (!thread)
        return false;
    thread->probe_ns += new_cost_ns;
    if (probe->kind < PROBE_ENTRY)
        return false;

    thread->probe_ns -= trap_ns;
    key.frame = arch__register(regs, probe->operand) + probe->frame_offset;
    if (probe->kind == PROBE_EXIT) {
        too_short = end_call(&key, thread, group, now);
    } else if (now < group->entries_ns) {
        struct call call = {now, thread->probe_ns, thread->off_cpu_ns,
                            thread->charged_ns[key.timer % MAX_TIMERS]};

        bpf_map_update_elem(&calls, &key, &call, BPF_ANY);
    }
    thread->probe_ns += trap_ns;
    return too_short;
}

/*
 * How long this thread takes over `cpu_ns` of work, given how much of late it has waited for a CPU.
 * On a crowded machine, probes can take all the time that it gets, and still little of a burst's.
 */
static __always_inline __u64 stretched(__u64 cpu_ns)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    __u64 left;

    if (!bpf_core_field_exists(task->se.avg))
        return cpu_ns;
    left = less(ALL_TIME, less(task->se.avg.runnable_avg, task->se.avg.util_avg));
    return cpu_ns * ALL_TIME / (left > ALL_TIME / MOST_STRETCH ? left : ALL_TIME / MOST_STRETCH);
}

static __always_inline void add_debt(__u64 *debt_ns, __u64 *time_ns, __u64 now, __u64 leak,
                                     __u64 cost_ns)
{
    *debt_ns = less(*debt_ns, (less(now, *time_ns) >> 4) * leak >> 6) + cost_ns;
    *time_ns = now;
}

/*
 * A leaky bucket for each CPU, and so for each running thread, says when steady probes cost too
 * much. A smaller one for each tally says which of them is to blame. Timing gives way first.
 * Spare groups fill a bucket of their own, so they can never close a steady one.
 */
static __always_inline bool over_budget(const struct probe *probe, const struct group_state *group,
                                        struct cpu_state *cpu, struct tally *tally, __u64 now,
                                        __u64 cost_ns, __u64 new_cost_ns)
{
    __u64 depth = settings.depth_ns;

    if (group->mode == GROUP_BURST) {
        if (cpu->burst_open_ns != group->open_ns)
            cpu->burst_cost_ns = 0;
        cpu->burst_open_ns = group->open_ns;
        cpu->burst_cost_ns += cost_ns;
        return cpu->burst_cost_ns > settings.burst_ns + group->warm_up_ns / 2;
    }
    if (group->mode == GROUP_UNLIMITED)
        return false;
    cpu->steady_cost_ns += new_cost_ns;
    cpu->spare_debt_ns =
        less(cpu->spare_debt_ns,
             less((less(now, cpu->debt_time_ns) >> 4) * settings.leak >> 6, cpu->debt_ns) >>
                 settings.spare_shift);
    if (group->mode == GROUP_SPARE) {
        add_debt(&cpu->debt_ns, &cpu->debt_time_ns, now, settings.leak, 0);
        cpu->spare_debt_ns += new_cost_ns;
        return cpu->spare_debt_ns > depth * group->patience / 2;
    }
    add_debt(&cpu->debt_ns, &cpu->debt_time_ns, now, settings.leak, new_cost_ns);
    add_debt(&tally->debt_ns, &tally->debt_time_ns, now, settings.leak / 3, cost_ns);
    if (probe->kind >= PROBE_ENTRY)
        depth /= 2;
    if (cpu->debt_ns <= (tally->debt_ns > settings.depth_ns / 8 ? depth : 2 * depth))
        return false;
    cpu->debt_ns = less(cpu->debt_ns, tally->debt_ns);
    tally->debt_ns = 0;
    return true;
}

static __always_inline int handle(struct pt_regs *regs, const bool follows_traffic)
{
    const __u32 only = 0;
    __u64 now = bpf_ktime_get_ns();
    const struct probe *probe = &probes[bpf_get_attach_cookie(regs) % MAX_PROBES];
    __u32 group_number = probe->group % MAX_GROUPS, tally_number = probe->tally;
    struct group_state *group = &groups[group_number];
    struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &only);
    struct tally *tally = bpf_map_lookup_elem(&tallies, &tally_number);
    __u64 trap_ns = settings.trap_ns[probe->stepped & 1], new_cost_ns = trap_ns;
    bool trip = false;

    if (!cpu || !tally)
        return 0;
    if (cpu->last_ip == regs->ip && now - cpu->last_ns < SAME_TRAP_NS)
        new_cost_ns = 0;
    if (settings.timing)
        trip = time_call(regs, probe, group, now, trap_ns, new_cost_ns);

    if (now >= group->open_ns && now < group->close_ns) {
        __u64 cost_ns = group->mode == GROUP_BURST ? stretched(trap_ns) : trap_ns;

        if (now >= group->open_ns + group->warm_up_ns) {
            if (probe->kind < PROBE_ASK)
                count(regs, probe, tally);
            else if (probe->kind < PROBE_ENTRY)
                watch(regs, probe, group, now);
            tally->hits++;
            tally->cost_ns += cost_ns + group->delay_ns;
            if (group->reads_gauges)
                read_gauges(group->open_ns, tally->value[QUANTITY_COUNT]);
        }
        if (follows_traffic && probe->traffic)
            follow_traffic(regs, probe, group, now);
        if (group->delay_ns)
            wait_until(bpf_ktime_get_ns() + group->delay_ns);
        new_cost_ns += group->delay_ns;
        if (over_budget(probe, group, cpu, tally, now, cost_ns, new_cost_ns) || trip) {
            group->close_ns = now + 1;
            group->tripped = true;
            sound((struct alarm){.group = group_number});
        }
    }
    cpu->cost_ns += new_cost_ns;
    cpu->last_ip = regs->ip;
    cpu->last_ns = bpf_ktime_get_ns();
    return 0;
}

/* One of these two is loaded. The verifier spends time even on code that a setting turns off. */
SEC("?uprobe")
int on_probe(struct pt_regs *regs)
{
    return handle(regs, false);
}

SEC("?uprobe")
int on_probe_with_traffic(struct pt_regs *regs)
{
    return handle(regs, true);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    struct task_struct *parent = (struct task_struct *)arguments[0];
    struct task_struct *child = (struct task_struct *)arguments[1];
    struct alarm alarm = {0};

    if (child->mm == parent->mm)
        return 0;
    alarm.parent = pid_namespace__pid(parent);
    if (bpf_map_lookup_elem(&probed, &alarm.parent)) {
        alarm.child = pid_namespace__tid(child);
        sound(alarm);
    }
    return 0;
}

/* Attached only while calls are timed. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    __u32 leaving = ((struct task_struct *)arguments[1])->pid;
    __u32 arriving = ((struct task_struct *)arguments[2])->pid;
    struct thread_clocks *thread = bpf_map_lookup_elem(&threads, &leaving);

    if (thread)
        thread->switched_out_ns = bpf_ktime_get_ns();
    thread = bpf_map_lookup_elem(&threads, &arriving);
    if (thread && thread->switched_out_ns) {
        thread->off_cpu_ns += bpf_ktime_get_ns() - thread->switched_out_ns;
        thread->switched_out_ns = 0;
    }
    return 0;
}
