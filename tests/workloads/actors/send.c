/* The send functions. They call each other, so their counts cannot be added up. */
#include <sched.h>
#include <string.h>

#include "runtime.h"

enum {
    MAX_NESTED_STEPS = 3,
    BATCH_CHUNK = 8,
};

void scheduler_send_local(struct actor *actor, struct message message)
{
    tally.calls[SEND_LOCAL]++;
    message.receiver = actor;
    if (actor->streamed) {
        if (!TALLY(SPSC_ENQUEUE, spsc_enqueue(&actor->stream, message)))
            scheduler_defer(message);
        return;
    }
    if (!TALLY(MAILBOX_SEND, mailbox_send(&actor->mailbox, message))) {
        scheduler_defer(message);
        return;
    }
    if (!actor->running && actor->owner->depth < MAX_NESTED_STEPS)
        aether_step_safe(actor);
}

void scheduler_send_remote(struct actor *actor, struct message message)
{
    struct scheduler *self = current_scheduler;
    struct queue *queue = &actor->owner->inbound[self->index];

    tally.calls[SEND_REMOTE]++;
    message.receiver = actor;
    if (actor->owner == self) {
        scheduler_send_local(actor, message);
    } else if (self->index == worker_count) {
        /* Only the main thread may wait: two workers could wait for each other. */
        while (!TALLY(QUEUE_ENQUEUE, queue_enqueue(queue, message)))
            sched_yield();
    } else if (!TALLY(QUEUE_ENQUEUE, queue_enqueue(queue, message))) {
        scheduler_defer(message);
    }
}

void aether_send_message(struct actor *actor, const void *data, size_t size)
{
    struct message message = {0};

    tally.calls[SEND_MESSAGE]++;
    memcpy(&message, data, size < sizeof(message) ? size : sizeof(message));
    if (actor->owner == current_scheduler)
        scheduler_send_local(actor, message);
    else
        scheduler_send_remote(actor, message);
}

void scheduler_send_batch_add(struct actor *actor, struct message message)
{
    struct scheduler *self = current_scheduler;

    tally.calls[SEND_BATCH_ADD]++;
    if (self->batch_length == MAX_BATCH)
        scheduler_send_batch_flush();
    message.receiver = actor;
    self->batch[self->batch_length++] = message;
}

static int deliver_chunk(struct scheduler *self, const struct message *messages, int length)
{
    struct actor *actor = messages->receiver;

    if (actor->owner != self)
        return tally__batch(QUEUE_ENQUEUE, queue_enqueue_batch(&actor->owner->inbound[self->index],
                                                               messages, length));
    if (actor->streamed)
        return tally__batch(SPSC_ENQUEUE, spsc_enqueue_batch(&actor->stream, messages, length));
    return tally__batch(BATCH_SEND, mailbox_send_batch(&actor->mailbox, messages, length));
}

void scheduler_send_batch_flush(void)
{
    struct scheduler *self = current_scheduler;
    int sent = 0;

    tally.calls[SEND_BATCH_FLUSH]++;
    while (sent < self->batch_length) {
        int left = self->batch_length - sent;
        int moved =
            deliver_chunk(self, &self->batch[sent], left < BATCH_CHUNK ? left : BATCH_CHUNK);

        if (moved == 0)
            break;
        sent += moved;
    }
    while (sent < self->batch_length)
        scheduler_defer(self->batch[sent++]);
    self->batch_length = 0;
}
