/*
 * Calls a function of known cost: `costs 50|250|2000|200000|recursive|sleep CALLS` runs cost_NAME.
 *
 * The true cost is measured on a twin with the same code, in slices between the real calls. So it
 * holds no probe's cost, and a machine that changes speed changes both alike.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#include "chain.h"

enum {
    SLICES = 40,
    RECURSION_DEPTH = 200,
    SLEEP_MICROSECONDS = 2000,
};

static int depth;

#define DEFINE_COSTS(prefix)                                                                       \
    OPAQUE static uint64_t prefix##_50(uint64_t value)                                             \
    {                                                                                              \
        return chain(value, 20);                                                                   \
    }                                                                                              \
    OPAQUE static uint64_t prefix##_250(uint64_t value)                                            \
    {                                                                                              \
        return chain(value, 100);                                                                  \
    }                                                                                              \
    OPAQUE static uint64_t prefix##_2000(uint64_t value)                                           \
    {                                                                                              \
        CHEAP_TO_PROBE();                                                                          \
        return chain(value, 800);                                                                  \
    }                                                                                              \
    OPAQUE static uint64_t prefix##_200000(uint64_t value)                                         \
    {                                                                                              \
        return chain(value, 80000);                                                                \
    }                                                                                              \
    OPAQUE static uint64_t prefix##_recursive(uint64_t value)                                      \
    {                                                                                              \
        value = chain(value, 800);                                                                 \
        if (++depth < RECURSION_DEPTH)                                                             \
            value = prefix##_recursive(value);                                                     \
        depth--;                                                                                   \
        return value;                                                                              \
    }                                                                                              \
    OPAQUE static uint64_t prefix##_sleep(uint64_t value)                                          \
    {                                                                                              \
        usleep(SLEEP_MICROSECONDS);                                                                \
        return chain(value, 80000);                                                                \
    }

DEFINE_COSTS(cost)
DEFINE_COSTS(twin)

static const struct subject {
    const char *name;
    uint64_t (*function)(uint64_t value);
    uint64_t (*twin)(uint64_t value);
    uint64_t calls_each; /* with the calls that it makes of itself */
} subjects[] = {
    {"50", cost_50, twin_50, 1},
    {"250", cost_250, twin_250, 1},
    {"2000", cost_2000, twin_2000, 1},
    {"200000", cost_200000, twin_200000, 1},
    {"recursive", cost_recursive, twin_recursive, RECURSION_DEPTH},
    {"sleep", cost_sleep, twin_sleep, 1},
    {0},
};

static double read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Each call takes the last one's result, so that calls cannot overlap in the CPU. */
OPAQUE static void repeat(uint64_t (*function)(uint64_t), uint64_t times)
{
    for (uint64_t i = 0, value = 1; i < times; i++)
        value = function(value);
}

static void measure(const struct subject *subject, uint64_t wanted_calls)
{
    uint64_t per_slice = (wanted_calls - 1) / (SLICES * subject->calls_each) + 1;
    uint64_t calls = per_slice * SLICES * subject->calls_each;
    double start_ns = read_ns(CLOCK_MONOTONIC_RAW);
    uint64_t start_ticks = __rdtsc();
    double twin_ns = 0;

    for (int slice = 0; slice < SLICES; slice++) {
        repeat(subject->function, per_slice);
        twin_ns -= read_ns(CLOCK_THREAD_CPUTIME_ID);
        repeat(subject->twin, per_slice);
        twin_ns += read_ns(CLOCK_THREAD_CPUTIME_ID);
    }

    double ticks_per_ns =
        (double)(__rdtsc() - start_ticks) / (read_ns(CLOCK_MONOTONIC_RAW) - start_ns);
    printf("calls %" PRIu64 "\ncycles %.2f\n", calls, twin_ns * ticks_per_ns / (double)calls);
}

int main(int argc, char **argv)
{
    uint64_t calls = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;

    for (const struct subject *subject = subjects; calls && subject->name; subject++) {
        if (strcmp(subject->name, argv[1]) == 0) {
            measure(subject, calls);
            return 0;
        }
    }
    fputs("usage: costs 50|250|2000|200000|recursive|sleep CALLS\n", stderr);
    return 2;
}
