/*
 * The main thread asks two actor types, `rate` times a second. A few questions get an empty answer,
 * a few none, and a few end in a panic. With --spread, SIGALRM ends the program during an ask.
 */
#include <stdlib.h>
#include <unistd.h>

#include "scenario.h"

enum {
    SUM,
    SHRUG,
    FORGET,
    CRASH,
    HANG,
};

enum {
    PATIENT_MS = 600000,
    HASTY_MS = 40,
    ODD_ONES = 3, /* of each kind */
    SUM_TURNS = 20000,
};

struct Sage {
    struct actor base;
};

struct Porter {
    struct actor base;
};

static struct Sage *sage;
static struct Porter *porter;

__attribute__((noinline)) static void Sage_handle_Sum(struct Sage *self, uint64_t turns)
{
    uint64_t sum = 0;

    for (uint64_t i = 1; i <= turns; i++) {
        sum += i;
        __asm__ volatile("" : "+r"(sum));
    }
    scheduler_reply(&self->base, &sum, sizeof(sum));
}

STEP(Sage)
{
    static void *const dispatch_table[] = {[SUM] = &&sum, [SHRUG] = &&shrug};
    struct Sage *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
sum:
    Sage_handle_Sum(self, message.value);
    return;
shrug:
    scheduler_reply(&self->base, NULL, 0);
}

STEP(Porter)
{
    struct Porter *self = actor;
    struct message message;

    if (!TALLY(MAILBOX_RECEIVE, mailbox_receive(&self->base.mailbox, &message)))
        return;
    if (message.type == CRASH)
        aether_panic();
    if (message.type == HANG) {
        alarm(1);
        pause();
    }
}

SPAWNER(Sage)
SPAWNER(Porter)

static void spawn(const struct settings *settings __attribute__((unused)))
{
    sage = spawn_Sage(0);
    porter = spawn_Porter(1);
}

static bool ask_sum(uint64_t turns)
{
    struct message message = {.type = SUM, .value = turns};
    uint64_t *sum = scheduler_ask_message(&sage->base, &message, sizeof(message), PATIENT_MS);
    bool right = sum && *sum == triangle(turns);

    free(sum);
    return right;
}

static bool gets_nothing(struct actor *actor, int type, int timeout_ms)
{
    struct message message = {.type = type};
    void *reply = scheduler_ask_message(actor, &message, sizeof(message), timeout_ms);

    if (!reply)
        return true;
    free(reply);
    return false;
}

static bool run(const struct settings *settings)
{
    uint64_t asks = (uint64_t)((double)settings->rate * settings->seconds), start = now_ns();
    bool right = true;

    for (int odd = 0; odd < ODD_ONES; odd++) {
        for (uint64_t i = asks * odd / ODD_ONES; i < asks * (odd + 1) / ODD_ONES; i++) {
            if (now_ns() < start + i * 1000000000 / settings->rate)
                usleep(1000000 / settings->rate);
            right &= ask_sum(SUM_TURNS * 1000 / settings->rate);
        }
        right &= gets_nothing(&sage->base, SHRUG, PATIENT_MS);
        right &= gets_nothing(&porter->base, FORGET, HASTY_MS);
        scheduler_send_remote(&porter->base, (struct message){.type = CRASH});
    }
    if (settings->spread)
        gets_nothing(&porter->base, HANG, PATIENT_MS);
    while (__atomic_load_n(&porter->base.panics, __ATOMIC_RELAXED) < ODD_ONES)
        usleep(1000);
    scheduler_wait(0);
    return right;
}

const struct scenario questions_scenario = {"questions", spawn, run};
