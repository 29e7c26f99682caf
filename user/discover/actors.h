/* The actor types of one binary, and their handlers. */
#pragma once

#include "discover/flow.h"

struct actor_type {
    char *name;              /* Parser */
    uint64_t step;           /* the address of Parser_step, which each such actor holds */
    const struct flow *flow; /* of the step, or NULL if it cannot be decoded */
};
