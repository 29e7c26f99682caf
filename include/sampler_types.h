/* What the sampler's BPF programs and its user-space side tell each other. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define SAMPLER_REGISTERS 17
#define SAMPLER_KERNEL_FRAMES 127
#define SAMPLER_MAX_STACK (256 * 1024)
#define SAMPLER_MAX_PROCESSES 32768
#define SAMPLER_NAME_SIZE 16
/* Threads that wait for a lock share slots by their IDs. Copying needs twice a stack's room. */
#define SAMPLER_LOCK_SLOTS 256
#define SAMPLER_LOCK_STACK 3072UL
#define SAMPLER_LOCK_RECORD (sizeof(struct sample_record) + 2 * SAMPLER_LOCK_STACK)

/* The values of the `targets` map, whose keys are PIDs in aeprof's namespace. */
enum target_mode {
    TARGET_WATCHED = 1, /* sampled; its children are not */
    TARGET_FOLLOWED,    /* sampled, and so are its children */
    TARGET_WITH_FORKS,  /* sampled, and so are its forks */
    TARGET_FORK,        /* the same, until it calls exec */
    TARGET_WAITING,     /* becomes followed when it calls exec */
    TARGET_OWN,         /* aeprof, or a fork of it that has not called exec: never sampled */
};

enum record_flag {
    RECORD_IN_KERNEL = 1 << 0,
    RECORD_IN_SYSTEM_CALL = 1 << 1,
    RECORD_STEPPING = 1 << 2,      /* the kernel is stepping over a uprobe */
    RECORD_NO_USER_STACK = 1 << 3, /* inside exec or exit, or a worker of the kernel's */
    RECORD_LOCK_WAIT = 1 << 4,
    RECORD_BEGAN_EARLIER = 1 << 5, /* the wait did not begin in the time that is measured */
    RECORD_STACK_APART = 1 << 6,   /* the reader has copied the stack itself */
};

/* What the scheduler hook has done on a CPU. */
struct lock_work {
    __u64 switches;
    __u64 waits; /* that may have been for a lock, of any process */
};

/* Time off the CPU that has just ended. All zero in a timer's sample. */
struct wait_record {
    __u64 blocked_ns, runnable_ns;
    __u64 weight_ns; /* the time that it stands for: their sum, unless it was sampled */
    __u64 switches;  /* how many its CPU has timed since its previous wait record */
};

struct sample_record {
    __u64 time_ns;
    __u32 cost_ns; /* how long it took to make this record */
    __u32 pid, tid;
    __u32 cpu;
    __u16 flags; /* enum record_flag */
    __u16 kernel_depth;
    __u32 stack_size;
    __u64 stack_address;
    __u64 cgroup_id;
    struct wait_record wait;
    char thread_name[SAMPLER_NAME_SIZE];
    __u64 registers[SAMPLER_REGISTERS]; /* of user mode, by DWARF number */
    __u64 kernel_stack[SAMPLER_KERNEL_FRAMES];
    __u8 stack[];
};
