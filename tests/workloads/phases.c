/* Spins, sleeps, and spins in another function. It prints how long each spin took. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(const char *name, double cpu_seconds)
{
    double start = seconds(CLOCK_MONOTONIC), end = seconds(CLOCK_THREAD_CPUTIME_ID) + cpu_seconds;

    while (seconds(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 100000; i++)
            sink++; /* the hot line </script> */
    printf("%s %f\n", name, seconds(CLOCK_MONOTONIC) - start);
}

static __attribute__((noinline)) void first_phase(void)
{
    spin("first", 0.3);
}

static __attribute__((noinline)) void second_phase(void)
{
    spin("second", 0.1);
}

int main(void)
{
    first_phase();
    usleep(300000);
    second_phase();
    return 0;
}
