/* Two actors return a ball to each other: N messages each way. */
#include "scenario.h"

enum {
    BALL,
    SERVE,
};

struct Ping {
    struct actor base;
    struct actor *partner;
    uint64_t sum;
};

struct Pong {
    struct actor base;
    uint64_t returned;
};

static struct Ping *ping;
static struct Pong *pong;

static void Ping_handle_Serve(struct Ping *self, const struct message *message)
{
    scheduler_send_remote(
        self->partner,
        (struct message){.type = BALL, .value = message->value, .sender = &self->base});
}

static void Ping_handle_Ball(struct Ping *self, const struct message *message)
{
    self->sum += message->value;
    if (message->value == 1)
        scheduler_finish();
    else
        scheduler_send_remote(
            self->partner,
            (struct message){.type = BALL, .value = message->value - 1, .sender = &self->base});
}

STEP(Ping)
{
    static void *const dispatch_table[] = {[BALL] = &&ball, [SERVE] = &&serve};
    struct Ping *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
ball:
    Ping_handle_Ball(self, &message);
    return;
serve:
    Ping_handle_Serve(self, &message);
}

static void Pong_handle_Ball(struct Pong *self, const struct message *message)
{
    self->returned++;
    scheduler_send_remote(message->sender, (struct message){.type = BALL, .value = message->value});
}

STEP(Pong)
{
    static void *const dispatch_table[] = {[BALL] = &&ball, [SERVE] = &&ignore};
    struct Pong *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
ball:
    Pong_handle_Ball(self, &message);
ignore:
    return;
}

SPAWNER(Ping)
SPAWNER(Pong)

static void spawn(const struct settings *settings)
{
    ping = spawn_Ping(0);
    pong = spawn_Pong(settings->spread);
    ping->partner = &pong->base;
}

static bool run(const struct settings *settings)
{
    scheduler_send_remote(&ping->base,
                          (struct message){.type = SERVE, .value = settings->messages});
    scheduler_wait(1);
    return ping->sum == triangle(settings->messages) && pong->returned == settings->messages;
}

const struct scenario ping_pong_scenario = {"ping-pong", spawn, run};
