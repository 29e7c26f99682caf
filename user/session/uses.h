/* Tells, for each stack, useful work from idling, backpressure and waiting for a lock. */
#pragma once

#include "discover/spins.h"
#include "model/profile.h"

struct place;

/* What the names of a place's frames say of it. */
enum sign {
    SIGN_YIELDS = 1 << 0,
    SIGN_SLEEPS = 1 << 1,
    SIGN_LOCKS = 1 << 2,
    SIGN_LOOP = 1 << 3, /* one of the runtime's threads that run actors */
    SIGN_WAIT = 1 << 4, /* the runtime's wait for the actors to finish */
};

unsigned uses__signs(const char *function);

/* What is known of a stack so far, from its innermost frame outwards. Zeroed to begin with. */
struct usage {
    enum use use;
    bool settled; /* the frames further out cannot change `use` */
    bool in_kernel;
    bool worker;     /* its thread is in the runtime's loop */
    bool in_lock;    /* the code that made the system call takes a lock */
    bool sleeping;   /* or sleeps */
    bool operating;  /* in an operation that an idle thread does not do */
    unsigned depth;  /* of the places in user code */
    uint64_t atomic; /* the address of the locked instruction that it was in, or 0 */
};

struct operation;

void usage__add_place(struct usage *usage, const struct place *place);
/* Returns whether the stack's time is the operation's: a wait for room in a queue is not. */
bool usage__add_operation(struct usage *usage, const struct operation *operation);
/* Comes after the place's operations. */
void usage__leave_place(struct usage *usage, const struct place *place);
