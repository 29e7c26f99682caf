/*
 * `flood SECONDS CALLS [WORK]` calls `event` 32,000 times a second, on a timer of 1 ms. Two thirds
 * through, it makes CALLS more at once. It starts on SIGUSR1, and prints the number of calls.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "chain.h"

enum {
    CALLS_PER_TICK = 32,
    TICK_NS = 1000000,
    NS_PER_SECOND = 1000000000,
};

static uint64_t calls, links = 8;

OPAQUE static uint64_t event(uint64_t value)
{
    calls++;
    return chain(value, links);
}

static void await_start(void)
{
    sigset_t start;
    int number;

    sigemptyset(&start);
    sigaddset(&start, SIGUSR1);
    sigprocmask(SIG_BLOCK, &start, NULL);
    puts("ready");
    fflush(stdout);
    sigwait(&start, &number);
}

int main(int argc, char **argv)
{
    long ticks = argc > 2 ? (long)(strtod(argv[1], NULL) * NS_PER_SECOND / TICK_NS) : 0;
    long flood = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    struct timespec due;
    uint64_t value = 1;

    if (argc > 3)
        links = strtoull(argv[3], NULL, 10);
    await_start();
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long tick = 0; tick <= ticks; tick++) {
        for (long i = CALLS_PER_TICK + (tick == ticks * 2 / 3 ? flood : 0); i > 0; i--)
            value = event(value);
        due.tv_sec += (due.tv_nsec + TICK_NS) / NS_PER_SECOND;
        due.tv_nsec = (due.tv_nsec + TICK_NS) % NS_PER_SECOND;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    printf("calls %llu\n", (unsigned long long)calls);
    return 0;
}
