/* A token makes N hops around a ring of actors. */
#include "scenario.h"

enum {
    NODES = 50
};

enum {
    TOKEN,
    STOP,
};

struct Node {
    struct actor base;
    struct actor *neighbour;
    uint64_t sum;
};

static struct Node *nodes[NODES];

static void Node_handle_Token(struct Node *self, const struct message *message)
{
    struct message next = {.type = message->value > 1 ? TOKEN : STOP, .value = message->value - 1};

    self->sum += message->value;
    aether_send_message(self->neighbour, &next, sizeof(next));
}

static void Node_handle_Stop(void)
{
    scheduler_finish();
}

STEP(Node)
{
    static void *const dispatch_table[] = {[TOKEN] = &&token, [STOP] = &&stop};
    struct Node *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
token:
    Node_handle_Token(self, &message);
    return;
stop:
    Node_handle_Stop();
}

SPAWNER(Node)

static void spawn(const struct settings *settings)
{
    /* A worker visits the newest actor first, and so follows the token. */
    for (int i = NODES - 1; i >= 0; i--)
        nodes[i] = spawn_Node(settings->spread ? i : 0);
    for (int i = 0; i < NODES; i++)
        nodes[i]->neighbour = &nodes[(i + 1) % NODES]->base;
}

static bool run(const struct settings *settings)
{
    uint64_t sum = 0;

    scheduler_send_remote(&nodes[0]->base,
                          (struct message){.type = TOKEN, .value = settings->messages});
    scheduler_wait(1);
    for (int i = 0; i < NODES; i++)
        sum += nodes[i]->sum;
    return sum == triangle(settings->messages);
}

const struct scenario ring_scenario = {"ring", spawn, run};
