/* Reports each fork, exec and exit of a launched command, with the kernel's own accounts. */
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "pid_namespace.h"
#include "tree_types.h"

#define SIGNAL_GROUP_EXIT 0x4
/* An initializer leaves padding unset, which older verifiers refuse to pass to a helper. */
#define clear(object) __builtin_memset(&(object), 0, sizeof(object))
#define SIZE_WITH(part) (__builtin_offsetof(struct tree_event, fork) + sizeof(struct part))

enum {
    FILE_PAGES = 0,
    ANONYMOUS_PAGES = 1,
    SHARED_PAGES = 3
};

/* The fields that only this program reads. libbpf ignores a name's ending from "___" on. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct percpu_counter___tree {
    __s64 count;
};

struct mm_struct___tree {
    unsigned long hiwater_rss, arg_start, arg_end;
    struct percpu_counter___tree rss_stat[4];
};

struct prev_cputime___tree {
    __u64 utime, stime;
};

struct signal_struct___tree {
    atomic_t live;
    int nr_threads, group_exit_code;
    unsigned int flags;
    __u64 utime, stime, sum_sched_runtime;
    struct prev_cputime___tree prev_cputime;
    unsigned long maxrss;
};

struct sched_entity___tree {
    __u64 sum_exec_runtime;
};

struct task_struct___tree {
    int pid, tgid, exit_code;
    __u64 utime, stime;
    struct sched_entity___tree se;
    struct task_struct___tree *group_leader;
    struct mm_struct___tree *mm;
    struct signal_struct___tree *signal;
};
#pragma clang attribute pop

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The process that becomes the root when it calls exec. */
__u32 awaited_pid;
__u64 last_id = TREE_ROOT_ID;
__u64 lost_events;

struct member {
    __u64 id;
    __u64 exit_ns;
    __u64 leader;          /* from its exit on */
    __u64 told_ns;         /* the CPU time that the kernel had last told anyone, at its exit */
    __u64 inherited_pages; /* the peak of the memory that it had from its parent */
    __u64 last_pages;      /* the peak of its last program, where the kernel shows that */
    bool has_execed, borrows_memory;
};

/* By the address of the signal_struct, which outlasts the PID and any change of the main thread. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, TREE_MAX_LIVE);
    __type(key, __u64);
    __type(value, struct member);
} members SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, TREE_RING_BYTES);
} events SEC(".maps");

/* The reader comes by on a timer, so that a command pays for no wake-up. */
static __always_inline void send(struct tree_event *event, __u64 size)
{
    bool urgent = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) >= TREE_RING_BYTES / 4;

    if (bpf_ringbuf_output(&events, event, size, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&lost_events, 1);
}

static __always_inline struct member *member_of(struct task_struct___tree *task)
{
    struct signal_struct___tree *group = BPF_CORE_READ(task, signal);

    return bpf_map_lookup_elem(&members, &group);
}

static __always_inline bool enrol(struct task_struct___tree *task, const struct member *member)
{
    struct signal_struct___tree *group = BPF_CORE_READ(task, signal);

    if (bpf_map_update_elem(&members, &group, member, BPF_ANY) == 0)
        return true;
    __sync_fetch_and_add(&lost_events, 1);
    return false;
}

SEC("raw_tp/sched_process_fork")
int on_fork(__u64 *arguments)
{
    struct task_struct___tree *task = (struct task_struct___tree *)arguments[0],
                              *child = (struct task_struct___tree *)arguments[1];
    const struct member *parent = member_of(task);
    struct tree_event event;
    struct member member;

    if (!parent || BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
        return 0;
    clear(event);
    clear(member);
    event.kind = TREE_FORK;
    event.id = member.id = __sync_fetch_and_add(&last_id, 1) + 1;
    member.borrows_memory = BPF_CORE_READ(child, mm) == BPF_CORE_READ(task, mm);
    event.time_ns = bpf_ktime_get_ns();
    event.fork.parent = parent->id;
    event.fork.pid = pid_namespace__tid((struct task_struct *)child);
    if (enrol(child, &member))
        send(&event, SIZE_WITH(tree_fork));
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(__u64 *arguments)
{
    struct task_struct___tree *task = (struct task_struct___tree *)arguments[0];
    struct tree_event event;
    struct member *member;
    __u64 start, size;

    if (awaited_pid && pid_namespace__tid((struct task_struct *)task) == awaited_pid) {
        struct member root;

        clear(root);
        root.id = TREE_ROOT_ID;
        awaited_pid = 0;
        enrol(task, &root);
    }
    member = member_of(task);
    if (!member)
        return 0;
    if (!member->has_execed)
        member->inherited_pages = BPF_CORE_READ(task, signal, maxrss);
    member->has_execed = true;
    member->borrows_memory = false;
    clear(event);
    event.kind = TREE_EXEC;
    event.id = member->id;
    event.time_ns = bpf_ktime_get_ns();
    bpf_get_current_comm(event.exec.name, sizeof event.exec.name);
    start = BPF_CORE_READ(task, mm, arg_start);
    size = event.exec.full_size = BPF_CORE_READ(task, mm, arg_end) - start;
    size = size < TREE_ARGUMENT_BYTES ? size : TREE_ARGUMENT_BYTES;
    asm volatile("" : "+r"(size)); /* so that the verifier sees the test on the copy in use */
    if (size <= TREE_ARGUMENT_BYTES)
        bpf_probe_read_user(event.exec.arguments, size, (void *)start);
    send(&event, sizeof event);
    return 0;
}

/* Older kernels have let go of the memory before the tracepoint of an exit. */
static __always_inline __u64 peak_pages(struct mm_struct___tree *mm)
{
    __s64 present, peak;

    if (!mm || !bpf_core_field_exists(mm->rss_stat[0].count))
        return 0;
    present = BPF_CORE_READ(mm, rss_stat[FILE_PAGES].count) +
              BPF_CORE_READ(mm, rss_stat[ANONYMOUS_PAGES].count) +
              BPF_CORE_READ(mm, rss_stat[SHARED_PAGES].count);
    peak = BPF_CORE_READ(mm, hiwater_rss);
    return present > peak ? present : peak;
}

static __always_inline __u64 told_ns(struct signal_struct___tree *group)
{
    return BPF_CORE_READ(group, prev_cputime.utime) + BPF_CORE_READ(group, prev_cputime.stime);
}

/* Freeing its memory and files is still to come, so the CPU time is read later. */
SEC("raw_tp/sched_process_exit")
int on_exit(__u64 *arguments)
{
    struct task_struct___tree *task = (struct task_struct___tree *)arguments[0];
    struct member *member = member_of(task);

    if (!member || BPF_CORE_READ(task, signal, live.counter) != 0)
        return 0;
    member->leader = (__u64)BPF_CORE_READ(task, group_leader);
    member->told_ns = told_ns(BPF_CORE_READ(task, signal));
    member->last_pages = peak_pages(BPF_CORE_READ(task, mm));
    member->exit_ns = bpf_ktime_get_ns();
    return 0;
}

/* What wait told the parent. If nobody waited, the same sum: run time, split as the ticks fell. */
static __always_inline void read_times(struct tree_end *end, struct signal_struct___tree *group,
                                       const struct member *member)
{
    struct task_struct___tree *leader = (struct task_struct___tree *)member->leader;
    __u64 total, user, system;

    if (told_ns(group) != member->told_ns) {
        end->user_ns = BPF_CORE_READ(group, prev_cputime.utime);
        end->system_ns = BPF_CORE_READ(group, prev_cputime.stime);
        return;
    }
    total = BPF_CORE_READ(group, sum_sched_runtime);
    user = BPF_CORE_READ(group, utime);
    system = BPF_CORE_READ(group, stime);
    if (BPF_CORE_READ(group, nr_threads)) {
        total += BPF_CORE_READ(leader, se.sum_exec_runtime);
        user += BPF_CORE_READ(leader, utime);
        system += BPF_CORE_READ(leader, stime);
    }
    end->system_ns = system ? total / 4096 * (system * 4096 / (user + system)) : 0;
    end->user_ns = total - end->system_ns;
}

static __always_inline void send_end(struct signal_struct___tree *group,
                                     const struct member *member, __u32 kind)
{
    struct tree_event event;
    struct task_struct___tree *leader = (struct task_struct___tree *)member->leader;
    __u64 pages = BPF_CORE_READ(group, maxrss);

    clear(event);
    event.id = member->id;
    event.time_ns = member->exit_ns;
    event.kind = kind;
    read_times(&event.end, group, member);
    /* The kernel's own peak counts the parent's memory too, which the process had until exec. */
    if (!member->borrows_memory)
        event.end.peak_pages = pages > member->inherited_pages ? pages : member->last_pages;
    event.end.status = BPF_CORE_READ(group, flags) & SIGNAL_GROUP_EXIT
                           ? BPF_CORE_READ(group, group_exit_code)
                           : BPF_CORE_READ(leader, exit_code);
    send(&event, SIZE_WITH(tree_end));
}

/* The main thread is the last to be released. */
SEC("raw_tp/sched_process_free")
int on_free(__u64 *arguments)
{
    struct task_struct___tree *task = (struct task_struct___tree *)arguments[0];
    struct signal_struct___tree *group = BPF_CORE_READ(task, signal);
    const struct member *member = bpf_map_lookup_elem(&members, &group);

    if (!member || member->leader != (__u64)task)
        return 0;
    send_end(group, member, TREE_END);
    bpf_map_delete_elem(&members, &group);
    return 0;
}

/* If on_free overtakes this, its event comes first, and the reader ignores this one. */
static long report_member(void *map, const __u64 *key, const struct member *member, void *context)
{
    (void)map, (void)context;
    send_end((struct signal_struct___tree *)*key, member,
             member->exit_ns ? TREE_EXITED : TREE_RUNNING);
    return 0;
}

/* Run from user space, which then need not wait for the kernel to free what has exited. */
SEC("raw_tp")
int report_members(void)
{
    bpf_for_each_map_elem(&members, report_member, NULL, 0);
    return 0;
}
