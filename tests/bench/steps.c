/*
 * The program that every profiler of the table is asked about: one actor on the test runtime.
 *
 * Its steps never nest, and all do the same work. A run is bounded by time, however slow a profiler
 * is, and ends with its own figures as a line of JSON. Moments are seconds of CLOCK_MONOTONIC.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <x86intrin.h>

#include "../../include/aeprof/profile.h"
#include "../workloads/actors/scenario.h"

static const char usage[] = "usage: steps SECONDS WORK RATE [wait | bare]\n"
                            "  WORK  multiplications in a step\n"
                            "  RATE  messages a second, or 0 for full speed\n"
                            "  wait  say 'ready' on standard error, and wait for SIGUSR1\n"
                            "  bare  call the step in a loop, and print its true nanoseconds";

enum {
    WORK_PER_LOOK = 1 << 22, /* at the CPU clock, which takes a system call */
};

struct Grinder {
    struct actor base;
    long work;
    bool feeds_itself;
    atomic_bool stopping;
    uint64_t digest;
};

STEP(Grinder)
{
    struct Grinder *self = actor;
    struct message message;

    PROFILE_START();
    if (TALLY(MAILBOX_RECEIVE, mailbox_receive(&self->base.mailbox, &message))) {
        for (long i = 0; i < self->work; i++)
            self->digest = (self->digest ^ (uint64_t)i) * 0x9e3779b97f4a7c15U;
        if (message.value)
            scheduler_finish();
        else if (self->feeds_itself)
            scheduler_send_local(&self->base, (struct message){.value = self->stopping});
    }
    PROFILE_END_ACTOR_STEP(0);
}

SPAWNER(Grinder)

static double seconds_of(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void sleep_until(double moment)
{
    struct timespec until = {.tv_sec = (time_t)moment};

    until.tv_nsec = (long)((moment - (double)until.tv_sec) * 1e9);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) != 0)
        continue;
}

static void run_at_full_speed(struct Grinder *grinder, double end)
{
    grinder->feeds_itself = true;
    scheduler_start();
    scheduler_send_remote(&grinder->base, (struct message){0});
    sleep_until(end);
    grinder->stopping = true;
    scheduler_wait(1);
}

/*
 * Arrivals are random, so that they keep step with no profiler's timer. The main thread runs the
 * actor: a worker's idle naps would take more CPU time than the steps, and an unsteady amount.
 */
static void run_paced(struct Grinder *grinder, double start, double seconds, double rate)
{
    long total = (long)(seconds * rate);

    grinder->base.owner = current_scheduler;
    for (long sent = 1; sent <= total; sent++) {
        sleep_until(start + ((double)sent - drand48()) / rate);
        scheduler_send_remote(&grinder->base, (struct message){0});
    }
}

/* Without the scheduler, nothing but the steps takes time. */
static double bare_step_ns(struct Grinder *grinder, double seconds)
{
    void (*volatile step)(void *) = Grinder_step;
    double start = seconds_of(CLOCK_THREAD_CPUTIME_ID), spent = 0;
    long steps = 0;

    grinder->feeds_itself = grinder->base.running = true;
    scheduler_send_local(&grinder->base, (struct message){0});
    while (spent < seconds) {
        for (long work = 0; work < WORK_PER_LOOK; work += grinder->work + 1, steps++)
            step(grinder);
        spent = seconds_of(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    return spent * 1e9 / (double)steps;
}

static void wait_for_signal(const sigset_t *signals)
{
    int received;

    fputs("ready\n", stderr);
    sigwait(signals, &received);
}

static void run_and_report(struct Grinder *grinder, double seconds, double rate)
{
    double start = seconds_of(CLOCK_MONOTONIC), cpu = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t cycles = __rdtsc();

    if (rate > 0)
        run_paced(grinder, start, seconds, rate);
    else
        run_at_full_speed(grinder, start + seconds);

    double end = seconds_of(CLOCK_MONOTONIC), all_cpu = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
    /* A paced run always takes as long, so its slowdown shows in its CPU time. */
    double spent = rate > 0 ? all_cpu - cpu : end - start;

    printf("{\"steps\": %" PRIu64 ", \"ns_per_step\": %.3f, \"cycles_per_ns\": %.6f, "
           "\"cpu\": %.6f, \"started\": %.6f, \"ended\": %.6f}\n",
           grinder->base.steps, spent * 1e9 / (double)grinder->base.steps,
           (double)(__rdtsc() - cycles) / (end - start) * 1e-9, all_cpu, start, end);
}

int main(int argc, char **argv)
{
    sigset_t signals;

    if (argc < 4)
        runtime__fail(usage);
    double seconds = strtod(argv[1], NULL), rate = strtod(argv[3], NULL);
    if (rate > 0 && seconds * rate < 1)
        runtime__fail(usage);

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    scheduler_init(1, PLACEMENT_FREE);
    struct Grinder *grinder = spawn_Grinder(0);
    grinder->work = strtol(argv[2], NULL, 10);
    if (argc > 4 && strcmp(argv[4], "bare") == 0) {
        printf("%.3f\n", bare_step_ns(grinder, seconds));
        return 0;
    }
    if (argc > 4)
        wait_for_signal(&signals);
    run_and_report(grinder, seconds, rate);
    profile_dump_csv("macros.csv", 1);
    return 0;
}
