/* What the probes on sends and steps tell user space. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/* What a probe stands for. One probe may both enter a step and take its message. */
enum traffic_role {
    TRAFFIC_SEND = 1 << 0,  /* a send function starts; its first argument is the receiver */
    TRAFFIC_ENTER = 1 << 1, /* a step starts; its first argument is the actor */
    TRAFFIC_TAKE = 1 << 2,  /* the step has found a message */
};

/* A send, or a step that has taken a message. */
struct traffic_event {
    __u64 time_ns;
    __u64 actor;
    __u64 step;   /* an address in that actor's step function, or 0 if it is not known */
    __u64 frame;  /* the call's place in the thread's stack */
    __u64 caller; /* of a send: its return address */
    __u64 sender; /* of a send: an address in the step that it was made in, or 0 */
    __u32 tid;
    __u16 group;
    __u8 takes;
    __u8 in_burst : 1, main_thread : 1;
    char thread_name[16];
};

/* By the number of a group of probes. */
struct traffic_group {
    __u32 pid;
    __u32 step_offset; /* where an actor holds the address of its step */
    __u32 searches;    /* for that offset */
    __u32 lost;        /* events */
};

/* The key of the set of step functions. */
struct traffic_step {
    __u64 pid, address;
};
