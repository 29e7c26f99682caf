/*
 * The three kinds of queue of the test runtime.
 *
 * Every operation is static inline and returns 0 on a miss, so an optimised build has no symbol
 * for any of them. Positions only grow, which lets truth.c tell afterwards how many messages went
 * through without a counter on the path that a profiler has to find.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define unlikely(condition) __builtin_expect(!!(condition), 0)

enum {
    MAILBOX_SLOTS = 32,
    SPSC_SLOTS = 16,
    QUEUE_SLOTS = 64,
};

struct actor;

struct message {
    int type;
    int flags;
    uint64_t value;
    struct actor *sender;
    struct actor *receiver;
    uint64_t stamp;
};

/* An actor's pending messages. */
struct mailbox {
    uint64_t taken;
    uint64_t put;
    atomic_int held;
    struct message slots[MAILBOX_SLOTS];
};

/* A stream between two actors of one worker. */
struct spsc {
    _Atomic uint64_t taken;
    _Atomic uint64_t put;
    struct message slots[SPSC_SLOTS];
};

/* The channel from one thread to one worker. */
struct queue {
    _Alignas(64) _Atomic uint64_t taken;
    _Alignas(64) _Atomic uint64_t put;
    _Alignas(64) struct message slots[QUEUE_SLOTS];
};

static inline int mailbox_send(struct mailbox *restrict box, struct message message)
{
    if (unlikely(atomic_load_explicit(&box->held, memory_order_relaxed) >= MAILBOX_SLOTS))
        return 0;
    box->slots[box->put++ % MAILBOX_SLOTS] = message;
    atomic_fetch_add_explicit(&box->held, 1, memory_order_release);
    return 1;
}

static inline int mailbox_receive(struct mailbox *restrict box, struct message *restrict message)
{
    if (unlikely(atomic_load_explicit(&box->held, memory_order_acquire) == 0))
        return 0;
    *message = box->slots[box->taken++ % MAILBOX_SLOTS];
    atomic_fetch_sub_explicit(&box->held, 1, memory_order_relaxed);
    return 1;
}

/* Returns how many of the messages fitted. */
static inline int mailbox_send_batch(struct mailbox *restrict box,
                                     const struct message *restrict messages, int length)
{
    int moved;

    for (moved = 0; moved < length; moved++) {
        if (atomic_load_explicit(&box->held, memory_order_relaxed) >= MAILBOX_SLOTS)
            break;
        box->slots[box->put++ % MAILBOX_SLOTS] = messages[moved];
        atomic_fetch_add_explicit(&box->held, 1, memory_order_release);
    }
    return moved;
}

static inline int mailbox_receive_batch(struct mailbox *restrict box,
                                        struct message *restrict messages, int room)
{
    int moved;

    for (moved = 0; moved < room; moved++) {
        if (atomic_load_explicit(&box->held, memory_order_acquire) <= 0)
            break;
        messages[moved] = box->slots[box->taken++ % MAILBOX_SLOTS];
        atomic_fetch_sub_explicit(&box->held, 1, memory_order_relaxed);
    }
    return moved;
}

static inline int spsc_enqueue(struct spsc *stream, struct message message)
{
    uint64_t put = atomic_load_explicit(&stream->put, memory_order_relaxed);

    if (put - atomic_load_explicit(&stream->taken, memory_order_acquire) == SPSC_SLOTS)
        return 0;
    stream->slots[put % SPSC_SLOTS] = message;
    atomic_store_explicit(&stream->put, put + 1, memory_order_release);
    return 1;
}

static inline int spsc_dequeue(struct spsc *stream, struct message *message)
{
    uint64_t taken = atomic_load_explicit(&stream->taken, memory_order_relaxed);

    if (taken == atomic_load_explicit(&stream->put, memory_order_acquire))
        return 0;
    *message = stream->slots[taken % SPSC_SLOTS];
    atomic_store_explicit(&stream->taken, taken + 1, memory_order_release);
    return 1;
}

/* Moves all of the messages or none. */
static inline int spsc_enqueue_batch(struct spsc *stream, const struct message *messages,
                                     int length)
{
    uint64_t put = atomic_load_explicit(&stream->put, memory_order_relaxed);
    int held = (int)(put - atomic_load_explicit(&stream->taken, memory_order_acquire));

    if (SPSC_SLOTS - held < length)
        return 0;
    for (int i = 0; i < length; i++)
        stream->slots[put++ % SPSC_SLOTS] = messages[i];
    atomic_store_explicit(&stream->put, put, memory_order_release);
    return length;
}

static inline int spsc_dequeue_batch(struct spsc *stream, struct message *messages, int room)
{
    uint64_t taken = atomic_load_explicit(&stream->taken, memory_order_relaxed);
    int held = (int)(atomic_load_explicit(&stream->put, memory_order_acquire) - taken);

    if (held == 0)
        return 0;
    int moved = held < room ? held : room;
    for (int i = 0; i < moved; i++)
        messages[i] = stream->slots[taken++ % SPSC_SLOTS];
    atomic_store_explicit(&stream->taken, taken, memory_order_release);
    return moved;
}

static inline int queue_enqueue(struct queue *queue, struct message message)
{
    uint64_t put = atomic_load_explicit(&queue->put, memory_order_relaxed);

    if (unlikely(put - atomic_load_explicit(&queue->taken, memory_order_acquire) == QUEUE_SLOTS))
        return 0;
    queue->slots[put % QUEUE_SLOTS] = message;
    atomic_store_explicit(&queue->put, put + 1, memory_order_release);
    return 1;
}

static inline int queue_dequeue(struct queue *queue, struct message *message)
{
    uint64_t taken = atomic_load_explicit(&queue->taken, memory_order_relaxed);

    if (unlikely(taken == atomic_load_explicit(&queue->put, memory_order_acquire)))
        return 0;
    *message = queue->slots[taken % QUEUE_SLOTS];
    atomic_store_explicit(&queue->taken, taken + 1, memory_order_release);
    return 1;
}

/* Returns how many of the messages fitted. */
static inline int queue_enqueue_batch(struct queue *queue, const struct message *messages,
                                      int length)
{
    uint64_t put = atomic_load_explicit(&queue->put, memory_order_relaxed);
    int room = QUEUE_SLOTS - (int)(put - atomic_load_explicit(&queue->taken, memory_order_acquire));

    if (unlikely(room == 0))
        return 0;
    int moved = length < room ? length : room;
    for (int i = 0; i < moved; i++)
        queue->slots[put++ % QUEUE_SLOTS] = messages[i];
    atomic_store_explicit(&queue->put, put, memory_order_release);
    return moved;
}

static inline int queue_dequeue_batch(struct queue *queue, struct message *messages, int room)
{
    uint64_t taken = atomic_load_explicit(&queue->taken, memory_order_relaxed);
    int held = (int)(atomic_load_explicit(&queue->put, memory_order_acquire) - taken);

    if (unlikely(held == 0))
        return 0;
    int moved = held < room ? held : room;
    for (int i = 0; i < moved; i++)
        messages[i] = queue->slots[taken++ % QUEUE_SLOTS];
    atomic_store_explicit(&queue->taken, taken, memory_order_release);
    return moved;
}
