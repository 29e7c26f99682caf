/* Asks: a send that waits for its reply. A message's flags hold the ticket of the asking thread. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime.h"

enum {
    THREADS = MAX_WORKERS + 1,
};

struct reply_slot {
    pthread_mutex_t mutex;
    pthread_cond_t answered;
    int ticket; /* a reply that comes too late has an older one */
    bool ready, abandoned;
    void *data;
};

static struct reply_slot slots[THREADS] = {[0 ... THREADS - 1] = {PTHREAD_MUTEX_INITIALIZER,
                                                                  PTHREAD_COND_INITIALIZER, 0,
                                                                  false, false, NULL}};

static struct timespec deadline_after(int milliseconds)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += milliseconds % 1000 * 1000000L;
    deadline.tv_sec += milliseconds / 1000 + deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    return deadline;
}

/* A ticket is above 0, and its remainder is the thread's index. */
static int open_slot(int thread)
{
    struct reply_slot *slot = &slots[thread];

    pthread_mutex_lock(&slot->mutex);
    int ticket = (slot->ticket / THREADS % (INT_MAX / THREADS - 1) + 1) * THREADS + thread;

    slot->ticket = ticket;
    slot->ready = slot->abandoned = false;
    slot->data = NULL;
    pthread_mutex_unlock(&slot->mutex);
    return ticket;
}

__attribute__((noinline)) void *scheduler_ask_message(struct actor *actor, void *data, size_t size,
                                                      int timeout_ms)
{
    struct reply_slot *slot = &slots[current_scheduler->index];
    struct message message = {0};

    memcpy(&message, data, size < sizeof(message) ? size : sizeof(message));
    message.flags = open_slot(current_scheduler->index);
    actor->asks++;
    aether_send_message(actor, &message, sizeof(message));

    struct timespec deadline = deadline_after(timeout_ms);
    pthread_mutex_lock(&slot->mutex);
    while (!slot->ready &&
           pthread_cond_timedwait(&slot->answered, &slot->mutex, &deadline) != ETIMEDOUT)
        continue;
    void *reply = slot->data;

    actor->timeouts += !slot->ready;
    if (!slot->ready)
        slot->abandoned = true;
    pthread_mutex_unlock(&slot->mutex);
    return reply;
}

void scheduler_reply(struct actor *self, void *data, size_t size)
{
    struct reply_slot *slot = &slots[self->ticket % THREADS];

    if (!self->ticket)
        return;
    pthread_mutex_lock(&slot->mutex);
    if (slot->ticket == self->ticket && !slot->abandoned) {
        slot->data = data && size ? malloc(size) : NULL;
        if (slot->data)
            memcpy(slot->data, data, size);
        slot->ready = true;
        pthread_cond_signal(&slot->answered);
    }
    pthread_mutex_unlock(&slot->mutex);
    self->ticket = 0;
}
