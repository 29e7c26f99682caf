/*
 * `steady PERCENT CALLS` calls `tuned` and `fixed` so often. `tuned` is most of the work, and does
 * that percentage of its usual amount. It prints its own wall time.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "chain.h"

enum {
    TUNED_LINKS = 800,
    FIXED_LINKS = 200
};

OPAQUE static uint64_t tuned(uint64_t value, uint64_t links)
{
    return chain(value, links);
}

OPAQUE static uint64_t fixed(uint64_t value)
{
    return chain(value, FIXED_LINKS);
}

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
    long long start = now_ns();
    uint64_t value = 1, links;

    if (argc != 3)
        return 2;
    links = TUNED_LINKS * strtoull(argv[1], NULL, 10) / 100;
    for (long calls = strtol(argv[2], NULL, 10); calls > 0; calls--)
        value = fixed(tuned(value, links));
    printf("wall_ns %lld\n", now_ns() - start);
    return value == 0;
}
