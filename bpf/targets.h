/* Which tasks are profiled. The sampler keeps these maps, and other programs share them. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "pid_namespace.h"
#include "sampler_types.h"

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000

const volatile __u32 own_pid = 0;
const volatile bool has_cgroup = false;
/* Every task that has a number in aeprof's PID namespace is a target. */
const volatile bool everything = false;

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

/* A function with a loop is global, so that the verifier walks it just once. */
__u32 visible_id(__u64 task);

__noinline __u32 visible_id(__u64 task)
{
    return pid_namespace__tid((struct task_struct *)task);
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
        return *mode != TARGET_WAITING && *mode != TARGET_OWN;
    if (everything)
        return pid != 0;
    if (!(task->flags & PF_EXITING))
        return false;
    start_time = bpf_map_lookup_elem(&dying, &pid);
    return start_time && *start_time == BPF_CORE_READ(task, group_leader, start_time);
}

/* Of the current task, whose process is `pid`. */
static __always_inline bool is_target(struct task_struct *task, __u32 pid)
{
    return is_sampled(task, pid) || is_in_cgroup(task, pid);
}
