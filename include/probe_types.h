/* What the uprobe programs and user space tell each other. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/* Powers of two. */
#define MAX_PROBES 32768
#define MAX_GROUPS 8192
#define MAX_TALLIES 8192
#define MAX_TIMERS 64
#define MAX_GAUGES 32

/* Each doubling of time has this many buckets. Bucket 0 starts at 2^HISTOGRAM_FIRST_BIT ns. */
#define HISTOGRAM_STEP_BITS 4
#define HISTOGRAM_FIRST_BIT 8
#define HISTOGRAM_BUCKETS 512

#define NEVER (~0ULL)

enum probe_kind {
    PROBE_PASS,
    PROBE_BRANCH,   /* outcome 1 if `operand`, a condition, holds */
    PROBE_REGISTER, /* outcome 1 if the register `operand` is zero */
    /* In bpf/asks.h. The first three have a frame as PROBE_ENTRY does. */
    PROBE_ASK,
    PROBE_ANSWER,
    PROBE_EXPIRY,
    PROBE_PANIC, /* of the actor in the register `operand` */
    PROBE_ENTRY, /* of a timed call, whose frame is at the register `operand` + frame_offset */
    PROBE_EXIT,
};

enum quantity {
    QUANTITY_COUNT,
    QUANTITY_MISSES,
    QUANTITIES,
};

/* One use of one instruction. Its index is its cookie. */
struct probe {
    __u16 group, tally;
    __u16 part; /* a second tally to add to, plus 1; or 0 */
    __u8 kind, operand;
    __u8 bytes;       /* PROBE_REGISTER: its width */
    __u8 adds_result; /* PROBE_REGISTER: outcome 0 is weighted by its value */
    __u8 stepped;     /* the kernel cannot emulate the instruction */
    __u8 timer;
    __u8 traffic;                /* enum traffic_role; its frame is found as a timed call's is */
    __u8 send_function;          /* TRAFFIC_SEND: tells it from the others */
    __s16 effect[2][QUANTITIES]; /* by outcome */
    __s32 frame_offset;
};

enum group_mode {
    GROUP_STEADY, /* in place until it costs too much */
    GROUP_BURST,  /* in place for a set time */
    GROUP_SPARE,  /* in place while the steady ones leave enough of the budget */
    GROUP_UNLIMITED,
};

/* Probes that are put in and taken out together. Hits count only from open_ns to close_ns. */
struct group_state {
    __u64 open_ns, close_ns;
    __u64 entries_ns; /* calls that start later than this are not timed */
    __u32 warm_up_ns; /* hits cost and are delayed from open_ns, but count only this much later */
    __u32 delay_ns;   /* added to each hit, to see how the program responds */
    __u8 mode;
    __u8 tripped; /* the program has closed it, for its cost */
    __u8 reads_gauges;
    __u8 patience; /* GROUP_SPARE: how far it may run ahead, in halves of depth_ns */
};

/* What the probes of one operation in one process have seen on one CPU. */
struct tally {
    __s64 value[QUANTITIES];
    __u64 hits;
    /* Of those hits, as if no other probe shared their traps. In a burst, it is wall time. */
    __u64 cost_ns;
    __u64 debt_ns, debt_time_ns;
};

/* The timed calls of one operation on one CPU. */
struct timer {
    __u64 calls;
    __u64 wall_ns;
    __u64 cpu_ns; /* without that of calls of the same operation inside it */
    __u32 buckets[HISTOGRAM_BUCKETS];
};

/* The runtime's own counters, and the tally's count, at a burst's first and last hit on one CPU. */
struct gauge_readings {
    __u64 open_ns; /* of the burst */
    struct gauge_reading {
        __s64 count;
        __u64 values[MAX_GAUGES];
    } first, last;
};

struct cpu_state {
    __u64 cost_ns;        /* of all hits */
    __u64 steady_cost_ns; /* of those outside bursts */
    __u64 debt_ns, debt_time_ns;
    __u64 spare_debt_ns; /* paid off only while there is no other debt */
    __u64 burst_open_ns, burst_cost_ns;
    __u64 last_ip, last_ns;
};

/* What the BPF programs tell the keeper. */
struct alarm {
    __u32 group;         /* it has tripped; or, if `child` is not 0: */
    __u32 parent, child; /* a process with probes has forked */
};

struct probe_settings {
    __u64 trap_ns[2];  /* what a hit costs: emulated, and stepped */
    __u64 leak;        /* the cost that steady probes may have, in 1/1024ths of the time */
    __u64 depth_ns;    /* how far they may run ahead of that */
    __u64 burst_ns;    /* the cost at which a burst is cut short */
    __u64 shortest_ns; /* a mean call shorter than this is not worth timing */
    __u64 gauges[MAX_GAUGES];
    __u32 gauge_count;
    __u32 spare_shift;  /* spare groups get what is left of the leak, halved this often */
    __u32 false_expiry; /* PROBE_EXPIRY was hit by an ask whose time was not up */
    __u32 timing;       /* some calls are being timed */
};
