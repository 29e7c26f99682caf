/* The samples, added up by process, by thread and by cgroup. */
#pragma once

#include "model/threads.h"

enum grouping {
    BY_PROCESS, /* a process that calls exec has a group for each name */
    BY_THREAD,
    BY_CGROUP,
};

struct group_view {
    const struct thread *first; /* its busiest thread, which has its numbers and names */
    uint64_t samples;
    struct figure share;
    struct figure weight; /* in nanoseconds on the CPU, or in events */
};

/* An array of struct group_view, the largest first. `threads` is from threads__of. */
GArray *groups__of(const struct profile *profile, const GArray *threads, enum grouping grouping);
/* Whether the samples are of more than one PID. */
bool groups__several_processes(const struct profile *profile);
