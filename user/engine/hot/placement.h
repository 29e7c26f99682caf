/* Where in a binary the counters and hooks go. This needs no process. */
#pragma once

#include "arch/stub.h"
#include "discover/plan.h"
#include "engine/hot/windows.h"

enum point_position {
    POINT_BEFORE,
    POINT_AFTER, /* when the instruction falls through */
    POINT_TAKEN, /* when the branch is taken */
};

/* A counter or a hook beside an instruction that a window holds. */
struct point {
    uint64_t address;
    enum point_position position;
    unsigned hook; /* its reason (doorbell_layout.h), or 0 for a counter */
    struct stub_count count;
};

/* An outcome of a site is the sum of its terms' counters. */
struct term {
    const struct site *site;
    unsigned outcome;
    unsigned counter;
};

struct placement_options {
    bool counters, hooks;
    bool running; /* threads may be anywhere in the code */
};

struct placement {
    struct windows *windows;
    GArray *points; /* struct point, by address and position */
    GArray *terms;  /* struct term */
    unsigned counter_count;
    bool *counted;    /* for each site of the plan */
    GPtrArray *flows; /* of the hooked functions */
};

struct placement *placement__new(const struct plan *plan, struct placement_options options);
void placement__free(struct placement *placement);
