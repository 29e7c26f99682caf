/* Marked operations that the program and its library both inline. It is C99 and C++. */
#ifndef MARKED_H
#define MARKED_H

#include "aeprof/profile.h"

enum {
    SLOTS = 32
};

struct letter {
    uint64_t words[5];
};

struct mailbox {
    unsigned taken, put;
    int held;
    struct letter slots[SLOTS];
};

/* C++ keeps one of the copies that the files make, and drops the others with their marks. */
#ifdef __cplusplus
#define IN_EVERY_FILE inline __attribute__((noinline))
#else
#define IN_EVERY_FILE static inline
#endif

static inline int mailbox_send(struct mailbox *box, struct letter letter, int64_t core)
{
    PROFILE_START();
    (void)core;
    if (__atomic_load_n(&box->held, __ATOMIC_RELAXED) == SLOTS)
        return 0;
    box->slots[box->put++ % SLOTS] = letter;
    __atomic_fetch_add(&box->held, 1, __ATOMIC_RELEASE);
    PROFILE_END_MAILBOX_SEND(core);
    return 1;
}

static inline int mailbox_receive(struct mailbox *box, struct letter *letter, int64_t core)
{
    PROFILE_START();
    (void)core;
    if (__atomic_load_n(&box->held, __ATOMIC_ACQUIRE) == 0)
        return 0;
    *letter = box->slots[box->taken++ % SLOTS];
    __atomic_fetch_sub(&box->held, 1, __ATOMIC_RELAXED);
    PROFILE_END_MAILBOX_RECEIVE(core);
    return 1;
}

/* Empties the mailbox, and returns how many letters it held. */
IN_EVERY_FILE int drain(struct mailbox *box, int64_t core)
{
    int moved = 0;

    PROFILE_START();
    (void)core;
    for (; box->held > 0; box->held--, moved++)
        box->taken++;
    PROFILE_END_BATCH_RECEIVE(core, moved);
    return moved;
}

/* part.c: passes each of the other macros once, and returns how many letters it sent and drained.
 */
int use_the_rest(struct mailbox *box, int64_t core);

#endif
