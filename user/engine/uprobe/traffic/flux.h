/* One count of messages, such as an edge's: whole while the probes stay in, else seen in bursts. */
#pragma once

#include "engine/uprobe/ledger.h"

struct flux {
    uint64_t steady;   /* seen while the probes stayed in */
    uint64_t in_burst; /* seen in the burst that is running */
    /* Over the bursts that have ended: the sum of this count, of its square, and times all. */
    double sampled, squares, products;
    struct scaling scaling;
};

struct burst {
    bool dosed, saturated;
    double length_ns;
    double weight_ns; /* the time that it stands for */
    double cost_ns;
};

/* What the counts of one group of probes are read against. */
struct coverage {
    struct unseen unseen;
    struct flux all;  /* the messages sent */
    struct flux none; /* has seen nothing in any burst; a new flux starts as its copy */
    unsigned bursts;  /* that saw a message */
    double load_ns, plain_ns;
};

void flux__add(struct flux *flux, bool in_burst);
/* Call it for each flux, and then coverage__end_burst. */
void flux__end_burst(struct flux *flux, const struct coverage *coverage, const struct burst *burst);
void coverage__end_burst(struct coverage *coverage, const struct burst *burst);
/* Forgets all but the burst that is running. Returns whether that leaves nothing. */
bool flux__next(struct flux *flux);
/* Whether every message was seen. */
bool coverage__is_whole(const struct coverage *coverage);

uint64_t flux__seen(const struct flux *flux);
struct figure flux__count(const struct flux *flux, const struct coverage *coverage);
/* Its share of all messages; where no count is known, of those that the bursts saw. */
struct figure flux__share(const struct flux *flux, const struct coverage *coverage);
