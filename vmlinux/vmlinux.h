/*
 * The kernel's types, as far as our BPF programs use them. A kernel structure lists only the fields
 * that are read: libbpf finds their true offsets in the running kernel's BTF.
 */
#ifndef __VMLINUX_H__ /* libbpf's headers test for this name */
#define __VMLINUX_H__

#include <stdbool.h>

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u64 __be64;
typedef __u32 __wsum;

/* These numbers are part of the kernel's stable interface, <linux/bpf.h>. */
enum bpf_map_type {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PERCPU_HASH = 5,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_CGROUP_ARRAY = 8,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_MAP_TYPE_TASK_STORAGE = 29,
};

enum {
    BPF_ANY = 0,
    BPF_NOEXIST = 1,
    BPF_EXIST = 2,

    BPF_F_NO_PREALLOC = 1 << 0,
    BPF_F_MMAPABLE = 1 << 10,

    BPF_LOCAL_STORAGE_GET_F_CREATE = 1 << 0,

    BPF_RB_NO_WAKEUP = 1 << 0,
    BPF_RB_FORCE_WAKEUP = 1 << 1,
    BPF_RB_AVAIL_DATA = 0,
};

/* The x86-64 layout is stable too, so it needs no relocation. */
struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    unsigned long orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_perf_event_data {
    struct pt_regs regs;
    __u64 sample_period;
    __u64 addr;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_stack;
};

struct thread_struct {
    unsigned long fsbase;
};

struct uprobe;

struct uprobe_task {
    struct uprobe *active_uprobe;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
};

struct bpf_local_storage;

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct sched_info {
    unsigned long long run_delay;
};

struct sched_avg {
    unsigned long runnable_avg;
    unsigned long util_avg;
};

struct sched_entity {
    struct sched_avg avg;
};

struct task_struct {
    unsigned int __state;
    int on_cpu;
    int exit_state;
    struct sched_entity se;
    struct sched_info sched_info;
    struct css_set *cgroups;
    struct bpf_local_storage *bpf_storage;
    unsigned int flags;
    unsigned int in_execve : 1;
    int pid;
    int tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct signal_struct *signal;
    struct uprobe_task *utask;
    __u64 start_time;
    __u64 self_exec_id;
    unsigned long nvcsw;
    unsigned long nivcsw;
    char comm[16];
    struct thread_struct thread;
};

struct seq_file;

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

#endif
