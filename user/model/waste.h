/* Where the time went that was no useful work: idling, full queues, locks and atomic operations. */
#pragma once

#include "model/profile.h"

/* The time of a core, or of all, in nanoseconds. The five add up to the run's length. */
struct time_use {
    struct figure work, idle, backpressure, spin_lock;
    struct figure parked; /* none of the target's threads was running there */
    uint64_t samples;
};

/* One of the runtime's threads that run actors. */
struct worker {
    uint32_t thread; /* index in profile.threads */
    struct figure work_ns;
};

struct atomic_site {
    const struct stack *stack; /* one that was in it */
    uint64_t samples;
    struct figure ns, share, count;
};

enum stall_kind {
    STALL_FUTEX,
    STALL_SPIN_LOCK,
    STALL_BACKPRESSURE,
    STALL_KINDS,
};

/* The waits of one kind with one stack, in all threads. */
struct stall {
    enum stall_kind kind;
    const struct stack *stack; /* one of them */
    uint64_t samples;
    struct waited waited;
    struct figure ns, count;
};

struct waste {
    bool timed;             /* the samples are of time, and not of events */
    struct time_use total;  /* of the cores that have samples */
    struct time_use *cores; /* profile.core_count of them */
    GArray *workers;        /* struct worker: those of the busiest process, the busiest first */
    /* How far the workers' mean work falls short of the busiest one's, from 0 to 1. */
    struct figure imbalance;
    struct figure atomic_ns, atomic_share;
    GArray *atomics; /* struct atomic_site, the longest first */
    GArray *stalls;  /* struct stall, likewise */
    struct figure stalled_ns[STALL_KINDS];
    struct figure futex_waits;
};

/* It borrows from the profile. */
struct waste *waste__of(const struct profile *profile);
void waste__free(struct waste *waste);

const char *stall__kind_name(enum stall_kind kind);
/* The innermost frame of the program's own, or else the innermost in user code, or NULL. */
const struct frame *waste__caller(const struct profile *profile, const struct stack *stack);
