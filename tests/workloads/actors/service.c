/* The main thread sends requests at a fixed rate, however fast the server is. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "scenario.h"

#define TICK_SECONDS 0.01

enum {
    NAP_MICROSECONDS = 100,
    WORK_ROUNDS = 100,
};

enum {
    REQUEST,
    SHUTDOWN,
};

struct Server {
    struct actor base;
    uint64_t sum;
    uint64_t digest;
};

static struct Server *server;

static void Server_handle_Request(struct Server *self, const struct message *message)
{
    self->sum += message->value;
    for (int i = 0; i < WORK_ROUNDS; i++)
        self->digest = (self->digest ^ message->value) * 0x9e3779b97f4a7c15U;
}

STEP(Server)
{
    static void *const dispatch_table[] = {[REQUEST] = &&request, [SHUTDOWN] = &&shutdown};
    struct Server *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
request:
    Server_handle_Request(self, &message);
    return;
shutdown:
    scheduler_finish();
}

SPAWNER(Server)

static void spawn(const struct settings *settings)
{
    server = spawn_Server(settings->spread);
}

/* In seconds from the start, for the request with this number. They are asked for in order. */
static double arrival_time(const struct settings *settings, uint64_t number, double previous)
{
    double even = (double)number / (double)settings->rate;

    if (settings->arrivals == ARRIVALS_POISSON)
        return previous - log(1 - drand48()) / (double)settings->rate;
    return settings->arrivals == ARRIVALS_TICK ? ceil(even / TICK_SECONDS) * TICK_SECONDS : even;
}

static bool run(const struct settings *settings)
{
    uint64_t total = (uint64_t)((double)settings->rate * settings->seconds);
    uint64_t start = now_ns();
    double due = 0;

    srand48((long)start);
    for (uint64_t sent = 1; sent <= total; sent++) {
        due = arrival_time(settings, sent, due);
        while ((double)(now_ns() - start) * 1e-9 < due)
            usleep(NAP_MICROSECONDS);
        scheduler_send_remote(&server->base, (struct message){.type = REQUEST, .value = sent});
    }
    scheduler_send_remote(&server->base, (struct message){.type = SHUTDOWN});
    scheduler_wait(1);
    return server->sum == triangle(total);
}

const struct scenario service_scenario = {"service", spawn, run};
