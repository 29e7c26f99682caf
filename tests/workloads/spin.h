/* Spends a known amount of CPU time. */
#pragma once

#include <time.h>

#include "chain.h"

static inline long used_milliseconds(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void spin_for(long milliseconds)
{
    for (long end = used_milliseconds() + milliseconds; used_milliseconds() < end;)
        chain(1, 200000);
}
