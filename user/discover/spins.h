/* Tells spin loops and atomic operations by their code, so that neither needs debug info. */
#pragma once

#include "binary/binary.h"

enum spin {
    SPIN_NONE,
    SPIN_WAIT, /* it waits for a change in memory */
    SPIN_LOCK, /* its loop tries an atomic operation again */
};

/* What the instruction that ran before a sampled address does. */
struct conduct {
    enum spin spin;
    uint64_t atomic; /* its address if it is a locked instruction or a fence, else 0 */
};

struct spins;

struct spins *spins__new(void);
void spins__free(struct spins *spins);

/* `binary` must outlive `spins`, which keeps what it has learnt of each function. */
struct conduct spins__before(struct spins *spins, struct binary *binary, uint64_t address);
