/*
 * Uses all nine operations, and makes each queue run full and empty.
 *
 * Each worker has a source. In a round it sends a burst along every route, and each receiver
 * acknowledges a whole burst, which bounds the backlog.
 */
#include "scenario.h"

enum route {
    TO_SELF,         /* fills the mailbox of a running actor */
    TO_NEIGHBOUR,    /* runs steps inside the sender's step */
    TO_STREAM,       /* spsc_enqueue */
    TO_REMOTE,       /* queue_enqueue */
    TO_FRAGILE,      /* every step ends in a panic */
    BATCH_TO_BULK,   /* mailbox_send_batch and mailbox_receive_batch */
    BATCH_TO_STREAM, /* spsc_enqueue_batch */
    BATCH_TO_REMOTE, /* queue_enqueue_batch */
    ROUTES,
};

enum {
    BURST = 45, /* more than a mailbox holds, and two of them more than a channel does */
    BULK_BATCH = 5,
    ROUNDS_IN_FLIGHT = 4,
};

enum {
    ADD,
    ACK,
    BEGIN,
};

struct Sink {
    struct actor base;
    uint64_t received;
    uint64_t sum;
};

struct Bulk {
    struct Sink sink;
};

struct Fragile {
    struct Sink sink;
};

struct Load_Source {
    struct Sink sink;
    struct Sink *receivers[ROUTES];
    uint64_t rounds_begun;
    uint64_t acks;
};

static struct Load_Source *sources[MAX_WORKERS];
static uint64_t rounds;

/* A decoy: it is named like a step, but nothing spawns a "sqlite3". */
uint64_t sqlite3_step(uint64_t row);
__attribute__((noinline)) uint64_t sqlite3_step(uint64_t row)
{
    __asm__ volatile("" : "+r"(row));
    return row + 1;
}

static void Sink_handle_Add(struct Sink *self, const struct message *message)
{
    self->sum += message->value;
    if (++self->received % BURST == 0)
        scheduler_send_remote(message->sender, (struct message){.type = ACK});
}

STEP(Sink)
{
    static void *const dispatch_table[] = {[ADD] = &&add, [ACK] = &&ignore};
    struct Sink *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
add:
    Sink_handle_Add(self, &message);
ignore:
    return;
}

STEP(Bulk)
{
    struct Sink *self = actor;
    struct message messages[BULK_BATCH];
    int length = tally__batch(BATCH_RECEIVE,
                              mailbox_receive_batch(&self->base.mailbox, messages, BULK_BATCH));

    for (int i = 0; i < length; i++)
        Sink_handle_Add(self, &messages[i]);
}

static void Fragile_handle_Add(struct Fragile *self, const struct message *message)
{
    Sink_handle_Add(&self->sink, message);
    aether_panic();
}

STEP(Fragile)
{
    struct Fragile *self = actor;
    struct message message;

    if (TALLY(MAILBOX_RECEIVE, mailbox_receive(&self->sink.base.mailbox, &message)))
        Fragile_handle_Add(self, &message);
}

static void send_burst(struct Load_Source *self, enum route route)
{
    struct actor *receiver = &self->receivers[route]->base;
    struct message message = {.type = ADD, .sender = &self->sink.base};

    for (message.value = 1; message.value <= BURST; message.value++) {
        if (route >= BATCH_TO_BULK)
            scheduler_send_batch_add(receiver, message);
        else if (route == TO_SELF)
            scheduler_send_local(receiver, message);
        else if (message.value % 2)
            scheduler_send_remote(receiver, message);
        else
            aether_send_message(receiver, &message, sizeof(message));
    }
    if (route >= BATCH_TO_BULK)
        scheduler_send_batch_flush();
}

/* Out of line, so that the step ends in a tail call. */
__attribute__((noinline)) static void Load_Source_handle_Begin(struct Load_Source *self)
{
    uint64_t turn = self->rounds_begun;

    if (turn == rounds)
        return;
    self->rounds_begun = sqlite3_step(turn);
    /* The order turns, so that each route is at times the first to meet a full channel. */
    for (int i = 0; i < ROUTES; i++)
        send_burst(self, (turn + i) % ROUTES);
}

static void Load_Source_handle_Ack(struct Load_Source *self)
{
    if (++self->acks == rounds * ROUTES)
        scheduler_finish();
    else if (self->acks % ROUTES == 0)
        Load_Source_handle_Begin(self);
}

STEP(Load_Source)
{
    static void *const dispatch_table[] = {[ADD] = &&add, [ACK] = &&ack, [BEGIN] = &&begin};
    struct Load_Source *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->sink.base, message, dispatch_table);
add:
    Sink_handle_Add(&self->sink, &message);
    return;
ack:
    Load_Source_handle_Ack(self);
    return;
begin:
    Load_Source_handle_Begin(self);
}

SPAWNER(Sink)
SPAWNER(Bulk)
SPAWNER(Fragile)
SPAWNER(Load_Source)

static struct Sink *streamed(struct Sink *sink)
{
    sink->base.streamed = true;
    return sink;
}

static void spawn(const struct settings *settings)
{
    rounds = settings->messages / ((uint64_t)worker_count * ROUTES * BURST) + ROUNDS_IN_FLIGHT;
    for (int worker = 0; worker < worker_count; worker++) {
        struct Load_Source *source = sources[worker] = spawn_Load_Source(worker);

        source->receivers[TO_SELF] = &source->sink;
        source->receivers[TO_NEIGHBOUR] = spawn_Sink(worker);
        source->receivers[TO_STREAM] = streamed(spawn_Sink(worker));
        source->receivers[TO_REMOTE] = spawn_Sink(worker + 1);
        source->receivers[TO_FRAGILE] = &spawn_Fragile(worker)->sink;
        source->receivers[BATCH_TO_BULK] = &spawn_Bulk(worker)->sink;
        source->receivers[BATCH_TO_STREAM] = streamed(spawn_Sink(worker));
        source->receivers[BATCH_TO_REMOTE] = spawn_Sink(worker + 1);
    }
}

static bool is_complete(const struct Load_Source *source)
{
    for (int route = 0; route < ROUTES; route++)
        if (source->receivers[route]->sum != rounds * triangle(BURST))
            return false;
    return source->receivers[TO_FRAGILE]->base.panics == rounds * BURST;
}

static bool run(const struct settings *settings __attribute__((unused)))
{
    bool right = true;

    for (int i = 0; i < worker_count * ROUNDS_IN_FLIGHT; i++)
        scheduler_send_remote(&sources[i % worker_count]->sink.base,
                              (struct message){.type = BEGIN});
    scheduler_wait(worker_count);
    for (int worker = 0; worker < worker_count; worker++)
        right &= is_complete(sources[worker]);
    return right;
}

const struct scenario mix_scenario = {"mix", spawn, run};
