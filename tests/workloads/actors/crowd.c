/* A mayor greets each of N citizens once, and gets one message for every four of them. */
#include <stdlib.h>

#include "scenario.h"

enum {
    ROUND = 4,
};

enum {
    HELLO,
    STOP,
};

struct Citizen {
    struct actor base;
};

struct Mayor {
    struct actor base;
};

static struct Citizen **citizens;
static struct Mayor *mayor;
static uint64_t population, greeted;

STEP(Citizen)
{
    static void *const dispatch_table[] = {[HELLO] = &&hello, [STOP] = &&stop};
    struct Citizen *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
hello:
    if (++greeted < population)
        return;
stop:
    scheduler_finish();
}

STEP(Mayor)
{
    static void *const dispatch_table[] = {[HELLO] = &&hello, [STOP] = &&stop};
    struct Mayor *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
hello:
    for (uint64_t i = message.value; i < message.value + ROUND && i < population; i++)
        scheduler_send_local(&citizens[i]->base, message);
    return;
stop:
    scheduler_finish();
}

SPAWNER(Citizen)
SPAWNER(Mayor)

static void spawn(const struct settings *settings)
{
    population = settings->messages;
    citizens = calloc(population, sizeof(struct Citizen *));
    if (!citizens)
        runtime__fail("out of memory");
    for (uint64_t i = 0; i < population; i++)
        citizens[i] = spawn_Citizen(0);
    /* They only ever run inside the mayor's step, so the worker need not visit them. */
    schedulers[0].actors = NULL;
    mayor = spawn_Mayor(0);
}

static bool run(const struct settings *settings)
{
    for (uint64_t first = 0; first < settings->messages; first += ROUND)
        scheduler_send_remote(&mayor->base, (struct message){.type = HELLO, .value = first});
    scheduler_wait(1);
    return greeted == population;
}

const struct scenario crowd_scenario = {"crowd", spawn, run};
