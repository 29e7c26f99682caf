/* What a thread was doing, and how long for if it was off the CPU. */
#pragma once

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_BLOCKED,
    ACTIVITY_RUNNABLE,   /* waiting for a CPU, after preemption or a wake-up */
    ACTIVITY_CONTENDING, /* in a futex wait that may be for a lock: only in profile.lock_waits */
    ACTIVITY_COUNT,
};

/* A sum of waits. One that was sampled also stands for those that were passed over. */
struct waited {
    double ns;
    double variance; /* of `ns`; 0 if no wait was sampled */
    double count, count_variance;
};

static inline void waited__add(struct waited *sum, struct waited more)
{
    sum->ns += more.ns;
    sum->variance += more.variance;
    sum->count += more.count;
    sum->count_variance += more.count_variance;
}
