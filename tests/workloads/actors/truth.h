/*
 * The runtime's own account of what it did, for tests to hold a profile against.
 *
 * A single-message operation is tallied before it is called, so that neither edge of its test for
 * full or empty gains code. Successes come from the queues' positions and the rest are misses.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

enum operation {
    MAILBOX_SEND,
    MAILBOX_RECEIVE,
    BATCH_SEND,
    BATCH_RECEIVE,
    SPSC_ENQUEUE,
    SPSC_DEQUEUE,
    QUEUE_ENQUEUE,
    QUEUE_DEQUEUE,
    ACTOR_STEP, /* this and the rest never miss */
    SEND_MESSAGE,
    SEND_LOCAL,
    SEND_REMOTE,
    SEND_BATCH_ADD,
    SEND_BATCH_FLUSH,
    OPERATIONS,
};

struct tally {
    uint64_t calls[OPERATIONS]; /* batch calls are not among them */
    uint64_t batched[OPERATIONS];
    uint64_t batch_misses[OPERATIONS];
};

extern _Thread_local struct tally tally;

#define TALLY(operation, call) (tally.calls[operation]++, call)

static inline int tally__batch(enum operation operation, int moved)
{
    tally.batched[operation] += moved;
    tally.batch_misses[operation] += moved == 0;
    return moved;
}

/*
 * After a run, writes lines of "CORE OPERATION COUNT MISSES". CORE is "all", and also each CPU if
 * the threads were pinned. The operation "messages" counts each message once.
 */
void truth__write(FILE *out);
/*
 * Writes lines of "TYPE WHAT COUNT" for each actor, to be added up by type. WHAT is steps, panics,
 * asks, timeouts, or #N for the steps that began with a message of type N in the mailbox.
 */
void truth__write_actors(FILE *out);
uint64_t truth__messages(void);
