/* Where in a binary the counters and hooks go. This needs no process. */
#pragma once

#include "discover/plan.h"
#include "engine/hot/points.h"

/* An outcome of a site is the sum of its terms' counters. */
struct term {
    const struct site *site;
    unsigned outcome;
    unsigned counter;
    int sign;
};

struct placement_options {
    bool counters, hooks;
    bool running; /* threads may be anywhere in the code */
};

struct placement {
    struct points points; /* sorted */
    GArray *terms;        /* struct term */
    bool *counted;        /* for each site of the plan */
    GPtrArray *flows;     /* of the hooked functions */
};

struct placement *placement__new(const struct plan *plan, struct placement_options options);
void placement__free(struct placement *placement);
