/*
 * A program that uses aeprof/profile.h, and prints what it did as "NAME NUMBER" lines.
 *
 *   marked mix ROUNDS        every macro, from threads with fitting and unfitting core IDs
 *   marked wait ROUNDS       the same, between SIGUSR1 and SIGUSR2
 *   marked cost ROUNDS       a region of known length, an empty one, and as long outside any
 *   marked sleep ROUNDS      a region that sleeps for 5 ms
 *   marked ping-pong TRIPS   two actors on one thread
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "marked.h"

enum {
    THREADS = 5
};

struct worker {
    struct mailbox box;
    int64_t core;
    long rounds, sent, full, received, empty, drained, rests;
};

struct actor {
    struct mailbox box;
    struct actor *peer;
    void (*step)(struct actor *self);
    long left;
};

static uint64_t ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static void *mix(void *argument)
{
    struct worker *worker = (struct worker *)argument;
    struct letter letter = {{0}};

    for (long round = 0; round < worker->rounds; round++) {
        PROFILE_START();
        for (long i = 0; i < round % 41; i++)
            ++*(mailbox_send(&worker->box, letter, worker->core) ? &worker->sent : &worker->full);
        for (long i = 0; i < round % 7; i++)
            ++*(mailbox_receive(&worker->box, &letter, worker->core) ? &worker->received
                                                                     : &worker->empty);
        worker->drained += drain(&worker->box, worker->core);
        PROFILE_END_ACTOR_STEP(worker->core);
        if (round % 3 == 0)
            worker->rests += use_the_rest(&worker->box, worker->core);
    }
    return NULL;
}

static void print_truth(const struct worker *worker)
{
    static const char *const rest[] = {"spsc_enqueue",  "spsc_dequeue", "queue_enqueue",
                                       "queue_dequeue", "atomic_op",    "lock_contention"};

    printf("mailbox_send %ld\nfull %ld\n", worker->sent + worker->rests, worker->full);
    printf("mailbox_receive %ld\nempty %ld\n", worker->received, worker->empty);
    printf("batch_receive %ld\n", worker->drained + worker->rests);
    printf("batch_send %ld\nactor_step %ld\n", 3 * worker->rests, worker->rounds);
    printf("idle_cycles %ld\n", 5000000000 * worker->rests);
    for (size_t i = 0; i < sizeof(rest) / sizeof(rest[0]); i++)
        printf("%s %ld\n", rest[i], worker->rests);
}

/* Twice, so that later threads take over the counters of those that ended. */
static void run_mix(long rounds)
{
    static const int64_t cores[THREADS] = {0, 1, 1, -7, INT64_C(1) << 32};
    static struct worker workers[2][THREADS];
    pthread_t threads[THREADS];

    for (int wave = 0; wave < 2; wave++) {
        for (int i = 0; i < THREADS; i++) {
            workers[wave][i].core = cores[i];
            workers[wave][i].rounds = rounds;
            if (pthread_create(&threads[i], NULL, mix, &workers[wave][i]))
                abort();
        }
        for (int i = 0; i < THREADS; i++) {
            pthread_join(threads[i], NULL);
            print_truth(&workers[wave][i]);
        }
    }
}

static void announce_and_wait(const char *text, int number)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, number);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    puts(text);
    fflush(stdout);
    sigwait(&signals, &number);
}

static inline void multiply(uint64_t value)
{
    for (int i = 0; i < 1000; i++)
        __asm__ __volatile__("imul %0, %0" : "+r"(value));
}

static void run_cost(long rounds)
{
    uint64_t start = ticks();

    for (long round = 0; round < rounds; round++) {
        {
            PROFILE_START();
            multiply(start);
            PROFILE_END_REGION(0, work);
        }
        {
            PROFILE_START();
            PROFILE_END_REGION(0, nothing);
        }
        multiply(start);
    }
    printf("region:work %ld\n", rounds);
    printf("cycles %ld\n", (long)(ticks() - start) / rounds / 2);
}

static void run_sleep(long rounds)
{
    const struct timespec nap = {0, 5000000};
    uint64_t start = ticks();

    for (long round = 0; round < rounds; round++) {
        PROFILE_START();
        nanosleep(&nap, NULL);
        PROFILE_END_REGION(0, nap);
    }
    printf("cycles %ld\n", (long)(ticks() - start));
}

static void answer(struct actor *self)
{
    struct letter letter;

    if (mailbox_receive(&self->box, &letter, 0) && self->left-- > 0) {
        letter.words[0]++;
        mailbox_send(&self->peer->box, letter, 0);
    }
}

static void run_ping_pong(long trips)
{
    static struct actor actors[2];
    const struct letter letter = {{0}};
    uint64_t start = ticks();

    for (int i = 0; i < 2; i++) {
        actors[i].peer = &actors[!i];
        actors[i].step = answer;
        actors[i].left = trips;
    }
    mailbox_send(&actors[0].box, letter, 0);
    for (struct actor *actor = actors; actor->box.held; actor = actor->peer) {
        PROFILE_START();
        actor->step(actor);
        PROFILE_END_ACTOR_STEP(0);
    }
    printf("cycles %.3f\n", (double)(ticks() - start) / (double)trips);
}

int main(int argc, char **argv)
{
    static struct mailbox box;
    long rounds = argc == 3 ? atol(argv[2]) : 0;

    if (rounds <= 0)
        return 2;
    profile_init();
    if (strcmp(argv[1], "mix") == 0) {
        run_mix(rounds);
    } else if (strcmp(argv[1], "wait") == 0) {
        use_the_rest(&box, 0); /* which the reset must forget */
        profile_reset();
        announce_and_wait("ready", SIGUSR1);
        run_mix(rounds);
        announce_and_wait("done", SIGUSR2);
    } else if (strcmp(argv[1], "cost") == 0) {
        run_cost(rounds);
    } else if (strcmp(argv[1], "sleep") == 0) {
        run_sleep(rounds);
    } else {
        run_ping_pong(rounds);
    }
    profile_print_report(2);
    profile_print_summary(2);
    profile_dump_csv("own.csv", 2);
    return 0;
}
