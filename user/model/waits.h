/* Time off the CPU: its figures, and the stacks that waited longest. */
#pragma once

#include "model/profile.h"

/* The time off the CPU of a function, a thread or a stack, by enum activity. */
struct waiting {
    struct waited by[ACTIVITY_COUNT];
};

struct wall_time {
    struct figure wall_ns; /* on the CPU and off it */
    struct figure blocked_ns, runnable_ns;
};

/* All waits of one thread with one stack. */
struct wait_view {
    const struct stack *stack; /* one of them, for its thread and its frames */
    struct waiting waiting;
    struct wall_time time;
    struct figure count;
};

void waits__add(struct waiting *waiting, const struct stack *stack);
double waits__ns(const struct waiting *waiting);
/* `samples` are those taken on the CPU. */
struct wall_time waits__wall_time(const struct profile *profile, const struct waiting *waiting,
                                  uint64_t samples);
/* What a stack stands for, on the CPU or off it. */
double waits__stack_ns(const struct profile *profile, const struct stack *stack);

/* An array of struct wait_view, longest first. It borrows from the profile. */
GArray *waits__of(const struct profile *profile);
