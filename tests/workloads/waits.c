/*
 * Waits in known ways, and prints "FUNCTION NANOSECONDS" for each by its own clock.
 * Usage: waits known | crowd | hang | rally ROUNDS DELAY_NS
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "chain.h"

#define MS 1000000L

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];
static long delay_ns;

static long read_clock(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static long now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static void nap(long ns)
{
    nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

static void put(int fd)
{
    if (write(fd, "", 1) != 1)
        abort();
}

static int get(int fd)
{
    char byte;

    return read(fd, &byte, 1) == 1;
}

static void spin(long cpu_ns)
{
    long end = read_clock(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;

    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

/* Defines a function that returns how long its body took. */
#define TIMED(name, ...)                                                                           \
    static OPAQUE long name(void)                                                                  \
    {                                                                                              \
        long start = now();                                                                        \
        __VA_ARGS__;                                                                               \
        return now() - start;                                                                      \
    }

TIMED(long_sleep, nap(300 * MS))
TIMED(short_sleeps, for (int i = 0; i < 4000; i++) nap(MS / 10))
TIMED(lock_wait, pthread_mutex_lock(&lock))
TIMED(pipe_read, get(there[0]))
TIMED(compete, spin(300 * MS))
TIMED(quick_return, put(there[1]), get(back[0]))
TIMED(slow_return, put(there[1]), get(back[0]))

static pthread_t start_thread_at(void *(*entry)(void *))
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, entry, NULL) != 0)
        abort();
    return thread;
}

static void *waiter(void *unused)
{
    long start = now();

    printf("lock_wait %ld\n", lock_wait());
    printf("pipe_read %ld\n", pipe_read());
    spin(100 * MS);
    printf("waiter %ld\n", now() - start);
    return unused;
}

static void known(void)
{
    pthread_t thread;

    pthread_mutex_lock(&lock);
    thread = start_thread_at(waiter);
    printf("long_sleep %ld\n", long_sleep());
    pthread_mutex_unlock(&lock);
    printf("short_sleeps %ld\n", short_sleeps());
    put(there[1]);
    pthread_join(thread, NULL);
}

static void share_one_cpu(void)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void *competitor(void *unused)
{
    long cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID), wall_ns = compete();

    cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    printf("compete %ld\ndisplaced %ld\n", wall_ns, wall_ns - cpu_ns);
    return unused;
}

static void crowd(void)
{
    pthread_t thread;

    share_one_cpu();
    thread = start_thread_at(competitor);
    competitor(NULL);
    pthread_join(thread, NULL);
}

static void *stuck(void *unused)
{
    lock_wait();
    return unused;
}

static void hang(void)
{
    pthread_mutex_lock(&lock);
    start_thread_at(stuck);
    puts("ready");
    fflush(stdout);
    pipe_read();
}

/* Every second answer takes longer, in step with the two callers. */
static void *partner(void *unused)
{
    for (unsigned round = 0; get(there[0]); round++) {
        for (long end = round % 2 && delay_ns ? now() + delay_ns : 0; end && now() < end;)
            continue;
        put(back[1]);
    }
    return unused;
}

static void rally(long rounds, long delay)
{
    long quick_ns = 0, slow_ns = 0;
    pthread_t thread;

    delay_ns = delay;
    share_one_cpu();
    thread = start_thread_at(partner);
    for (long i = 0; i < rounds; i += 2) {
        quick_ns += quick_return();
        slow_ns += slow_return();
    }
    close(there[1]);
    pthread_join(thread, NULL);
    printf("quick_return %ld\nslow_return %ld\n", quick_ns, slow_ns);
}

int main(int argc, char **argv)
{
    if (argc < 2 || pipe(there) != 0 || pipe(back) != 0)
        return 2;
    if (!strcmp(argv[1], "known"))
        known();
    else if (!strcmp(argv[1], "crowd"))
        crowd();
    else if (!strcmp(argv[1], "hang"))
        hang();
    else if (!strcmp(argv[1], "rally") && argc == 4)
        rally(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    else
        return 2;
    return 0;
}
