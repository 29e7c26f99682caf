/* Wastes time in known ways, and prints the nanoseconds that it measured for each. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum {
    PHASE_NS = 300000000,
    TURNS = 20000,
    ROUNDS = 40,
    HOLD_MICROSECONDS = 5000,
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_spinlock_t spin_lock;
static _Atomic uint64_t counter;
static int there[2], back[2];
static int rounds = ROUNDS, hold_microseconds = HOLD_MICROSECONDS;

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static NOINLINE void compute(void)
{
    for (volatile int turn = 0; turn < TURNS; turn++)
        continue;
}

static NOINLINE void spin(void)
{
    for (int turn = 0; turn < TURNS; turn++)
        __builtin_ia32_pause();
}

/* Fences, as they are slow enough on every CPU for the loop around them to be as nothing. */
static NOINLINE void synchronise(void)
{
    for (int turn = 0; turn < TURNS; turn++) {
        counter++;
        __builtin_ia32_mfence();
    }
}

static void phase(const char *name, void (*body)(void))
{
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID), spent = 0;

    for (; spent < PHASE_NS; spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start)
        body();
    printf("%s %" PRIu64 "\n", name, spent);
}

static NOINLINE void *contend(void *unused)
{
    uint64_t waited = 0;

    for (int round = 0; round < rounds; round++) {
        pthread_barrier_wait(&barrier);
        uint64_t start = clock_ns(CLOCK_MONOTONIC);

        pthread_mutex_lock(&mutex);
        waited += clock_ns(CLOCK_MONOTONIC) - start;
        pthread_mutex_unlock(&mutex);
        pthread_barrier_wait(&barrier);
    }
    printf("lock_wait_ns %" PRIu64 "\n", waited);
    return unused;
}

static NOINLINE void *contend_spinning(void *unused)
{
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    pthread_spin_lock(&spin_lock);
    printf("spin_lock_ns %" PRIu64 "\n", clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
    return unused;
}

static NOINLINE void *park(void *unused)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&mutex);
    pthread_cond_timedwait(&never, &mutex, &deadline);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void hold_mutex(void)
{
    for (int round = 0; round < rounds; round++) {
        pthread_mutex_lock(&mutex);
        pthread_barrier_wait(&barrier);
        usleep(hold_microseconds);
        pthread_mutex_unlock(&mutex);
        pthread_barrier_wait(&barrier);
    }
}

static void hold_spin_lock(void)
{
    while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < PHASE_NS)
        usleep(HOLD_MICROSECONDS);
    pthread_spin_unlock(&spin_lock);
}

static void meet(void)
{
    pthread_barrier_wait(&barrier);
}

static void beside(void *(*other)(void *), void (*own)(void))
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, other, NULL) != 0)
        exit(EXIT_FAILURE);
    own();
    pthread_join(thread, NULL);
}

static NOINLINE void *pass_bytes(void *unused)
{
    char byte;

    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
        continue;
    return unused;
}

static void *rally(void *unused)
{
    char byte = 0;

    while (write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1)
        continue;
    return unused;
}

/* Keeps the scheduler busy until the process exits. */
static void start_rush(void)
{
    pthread_t thread;

    if (pipe(there) != 0 || pipe(back) != 0 || pthread_create(&thread, NULL, pass_bytes, NULL) ||
        pthread_create(&thread, NULL, rally, NULL))
        exit(EXIT_FAILURE);
}

static NOINLINE void *deadlock(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
    puts("not reached");
    return unused;
}

static void give_up(void)
{
    usleep(PHASE_NS / 1000);
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    const char *mode = argc >= 2 ? argv[1] : "";

    pthread_barrier_init(&barrier, NULL, 2);
    pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE);
    pthread_spin_lock(&spin_lock);
    if (strcmp(mode, "phases") == 0) {
        phase("compute_ns", compute);
        phase("spin_ns", spin);
        phase("atomic_ns", synchronise);
    } else if (strcmp(mode, "mutex") == 0) {
        beside(contend, hold_mutex);
    } else if (strcmp(mode, "rush") == 0 && argc == 4) {
        rounds = strtol(argv[2], NULL, 10);
        hold_microseconds = strtol(argv[3], NULL, 10);
        start_rush();
        beside(contend, hold_mutex);
    } else if (strcmp(mode, "spin-lock") == 0) {
        beside(contend_spinning, hold_spin_lock);
    } else if (strcmp(mode, "park") == 0) {
        beside(park, meet);
    } else if (strcmp(mode, "deadlock") == 0) {
        beside(deadlock, give_up);
    } else {
        fputs("usage: wasteful phases|mutex|spin-lock|park|deadlock|rush ROUNDS MICROSECONDS\n",
              stderr);
        return EXIT_FAILURE;
    }
    return 0;
}
