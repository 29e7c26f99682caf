/* The counters and hooks that have been given a place, and what one more would cost. */
#pragma once

#include "arch/stub.h"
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

/* Each point owns two counters. Only one that tests a result uses the second. */
#define COUNTERS_PER_POINT 2

struct points {
    struct windows *windows;
    GArray *list;      /* struct point. To take some back, shorten it */
    GHashTable *index; /* a hint of where in the list a point is */
    GHashTable
        *tested; /* for a struct flow, the registers that sites test: no counter spoils them */
};

struct spot {
    const struct flow *flow;
    uint32_t node;
    enum point_position position;
};

void points__init(struct points *points, bool running);
void points__clear(struct points *points);

/* Keeps the counters in `flow` from changing a register that the program may be done with. */
void points__reserve(struct points *points, const struct flow *flow, unsigned tested);

/* Of `count`, only what it does with the result matters. 0 if there is such a point already. */
unsigned points__cost(const struct points *points, struct spot spot, struct stub_count count);
/* Returns the point's first counter. Its cost must not be WINDOW_IMPOSSIBLE. */
unsigned points__add_counter(struct points *points, struct spot spot, struct stub_count count);
void points__add_hook(struct points *points, struct spot spot, unsigned reason);

/* Orders the list by address and position. Nothing can be added after this. */
void points__sort(struct points *points);
