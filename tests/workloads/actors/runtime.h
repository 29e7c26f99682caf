/* A small multi-core actor runtime with the names and the awkward traits of Aether's. */
#pragma once

#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#include "queues.h"
#include "truth.h"

enum {
    MAX_WORKERS = 8,
    MAX_BATCH = 64,
    BACKLOG_SLOTS = 4096,
    MAX_MESSAGE_TYPES = 8,
};

enum placement {
    PLACEMENT_FREE,
    PLACEMENT_PINNED, /* each thread stays on one CPU */
    PLACEMENT_MOVING, /* the workers are moved to another CPU all the time */
};

struct actor {
    void (*step)(void *self);
    struct scheduler *owner;
    struct actor *next;
    bool running;
    bool streamed; /* local senders use its stream, not its mailbox */
    const char *type;
    int ticket; /* of the ask that the running step may answer, or 0 */
    uint64_t steps, panics;
    uint64_t
        handled[MAX_MESSAGE_TYPES]; /* steps, by the type of the first message in the mailbox */
    _Atomic uint64_t asks, timeouts;
    struct mailbox mailbox;
    struct spsc stream;
};

/* One thread's state. The main thread has the one after the workers', and owns no actors. */
struct scheduler {
    struct queue inbound[MAX_WORKERS + 1]; /* by sending thread */
    int index;
    int pinned_cpu;     /* or -1 */
    int depth;          /* of steps inside steps */
    uint64_t processed; /* steps: a statistic of the runtime's own, as Aether has */
    pthread_t thread;
    struct actor *actors;
    sigjmp_buf *recovery;
    struct tally tally; /* filled in when the thread is done */
    int batch_length;
    struct message batch[MAX_BATCH];
    uint64_t backlog_taken;
    uint64_t backlog_put;
    struct message backlog[BACKLOG_SLOTS]; /* what met a full queue */
};

extern struct scheduler schedulers[MAX_WORKERS + 1];
extern int worker_count;
extern _Thread_local struct scheduler *current_scheduler;

/* Starts the workers, which do nothing that is counted until scheduler_start(). */
void scheduler_init(int workers, enum placement placement);
void *scheduler_spawn(const char *type, size_t size, void (*step)(void *self), int worker);
void scheduler_start(void);
/* Waits for that many calls of scheduler_finish(), then ends the workers. */
void scheduler_wait(int finishes);
void scheduler_finish(void);
void scheduler_defer(struct message message);

void aether_step_safe(struct actor *actor);
_Noreturn void aether_panic(void);
/* Called once for each step that ended in a panic. */
void aether_fire_death_hook(struct actor *actor);
_Noreturn void runtime__fail(const char *reason);

void aether_send_message(struct actor *actor, const void *data, size_t size);
void scheduler_send_local(struct actor *actor, struct message message);
void scheduler_send_remote(struct actor *actor, struct message message);
/*
 * Sends the struct message at `data`, and waits for the reply, which the caller frees. NULL after
 * `timeout_ms`, and for a reply with no data. The main thread and the workers may ask.
 */
void *scheduler_ask_message(struct actor *actor, void *data, size_t size, int timeout_ms);
/* Answers the message of the running step, if that was an ask. */
void scheduler_reply(struct actor *self, void *data, size_t size);
/* A batch goes to one actor. */
void scheduler_send_batch_add(struct actor *actor, struct message message);
void scheduler_send_batch_flush(void);
