/* Spends CPU time under a known stack: `stacks deep|inlined|library|threads MILLISECONDS`. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "chain.h"

enum {
    DEEP_FRAMES = 1000,
    FRAME_PADDING = 48, /* with the return address and alignment, a frame takes 64 bytes */
    LINKS = 200000,
    SORTED = 2000,
};

static long milliseconds;

static int has_time_left(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;
}

OPAQUE static void spin(void)
{
    while (has_time_left())
        chain(1, LINKS);
}

OPAQUE static void descend(int frames)
{
    char padding[FRAME_PADDING];

    if (frames > 1)
        descend(frames - 1);
    else
        spin();
    __asm__ volatile("" : "=m"(padding));
}

static inline __attribute__((always_inline)) void inlined_inner(void)
{
    spin();
    KEEP_FRAME();
}

static inline __attribute__((always_inline)) void inlined_outer(void)
{
    inlined_inner();
    chain(1, 2);
}

OPAQUE static void holds_inlined(void)
{
    inlined_outer();
}

/* Reads the clock, so that samples also land in the PLT and the vDSO. */
OPAQUE static int compare(const void *a, const void *b)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return *(const int *)a - *(const int *)b;
}

OPAQUE static void sort_in_library(void)
{
    int numbers[SORTED];

    while (has_time_left()) {
        for (int i = 0; i < SORTED; i++)
            numbers[i] = i * 7919 % SORTED;
        qsort(numbers, SORTED, sizeof(*numbers), compare);
    }
}

OPAQUE static void *first_entry(void *unused)
{
    spin();
    return unused;
}

OPAQUE static void *second_entry(void *unused)
{
    spin();
    return unused;
}

static void run_threads(void)
{
    pthread_t first;
    pthread_t second;

    if (pthread_create(&first, NULL, first_entry, NULL) != 0 ||
        pthread_create(&second, NULL, second_entry, NULL) != 0)
        abort();
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc == 3 ? argv[1] : "";

    milliseconds = strtol(argv[argc - 1], NULL, 10);
    if (strcmp(mode, "deep") == 0) {
        descend(DEEP_FRAMES);
    } else if (strcmp(mode, "inlined") == 0) {
        holds_inlined();
    } else if (strcmp(mode, "library") == 0) {
        sort_in_library();
    } else if (strcmp(mode, "threads") == 0) {
        run_threads();
    } else {
        fputs("usage: stacks deep|inlined|library|threads MILLISECONDS\n", stderr);
        return 2;
    }
    return 0;
}
