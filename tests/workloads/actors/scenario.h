/* What main() needs from a scenario, and what the scenarios' actors share. */
#pragma once

#include "runtime.h"

enum arrivals {
    ARRIVALS_EVEN,
    ARRIVALS_POISSON,
    ARRIVALS_TICK, /* all of 10 ms at once */
};

struct settings {
    uint64_t messages; /* about how many to send */
    uint64_t rate;     /* requests per second, for the service */
    double seconds;    /* for the service */
    enum arrivals arrivals;
    bool spread; /* put neighbours on different workers */
};

struct scenario {
    const char *name;
    void (*spawn)(const struct settings *settings);
    /* Runs to the end and tells whether the actors came to the right result. */
    bool (*run)(const struct settings *settings);
};

extern const struct scenario mix_scenario, ping_pong_scenario, ring_scenario, service_scenario;
extern const struct scenario faults_scenario;
extern const struct scenario pipeline_scenario, crowd_scenario, questions_scenario;

uint64_t now_ns(void);

/* Begins a step: takes one message and jumps to its label, as Aether's generated code does. */
#define RECEIVE_AND_DISPATCH(actor, message, table)                                                \
    do {                                                                                           \
        if (unlikely(!TALLY(MAILBOX_RECEIVE, mailbox_receive(&(actor)->mailbox, &(message)))))     \
            return;                                                                                \
        if (unlikely((size_t)(message).type >= sizeof(table) / sizeof(*(table))))                  \
            return;                                                                                \
        goto *(table)[(message).type];                                                             \
    } while (0)

/* A step has external linkage in generated code, but no header declares it. */
#define STEP(name)                                                                                 \
    void name##_step(void *actor);                                                                 \
    void name##_step(void *actor)

#define SPAWNER(name)                                                                              \
    struct name *spawn_##name(int worker);                                                         \
    struct name *spawn_##name(int worker)                                                          \
    {                                                                                              \
        return scheduler_spawn(#name, sizeof(struct name), name##_step, worker);                   \
    }

/* The sum of 1 to n, which is what most actors should end up with. */
static inline uint64_t triangle(uint64_t n)
{
    return n * (n + 1) / 2;
}
