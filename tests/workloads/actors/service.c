/* The main thread sends requests at a fixed rate, however fast the server is. */
#include <unistd.h>

#include "scenario.h"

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

static bool run(const struct settings *settings)
{
    uint64_t total = (uint64_t)((double)settings->rate * settings->seconds);
    uint64_t start = now_ns();
    uint64_t sent = 0;

    while (sent < total) {
        uint64_t due = (uint64_t)((double)(now_ns() - start) * 1e-9 * (double)settings->rate);

        while (sent < due && sent < total)
            scheduler_send_remote(&server->base,
                                  (struct message){.type = REQUEST, .value = ++sent});
        usleep(NAP_MICROSECONDS);
    }
    scheduler_send_remote(&server->base, (struct message){.type = SHUTDOWN});
    scheduler_wait(1);
    return server->sum == triangle(total);
}

const struct scenario service_scenario = {"service", spawn, run};
