/* The instructions of one graph that belong to some copies of a function, and their source lines.
 */
#pragma once

#include "binary/scopes.h"
#include "discover/planner.h"

/* A position orders the code as the function's source does. It is 0 where that is not known. */
#define POSITION_LINE(position) ((position) >> 16)

struct label {
    const struct copy *copy; /* NULL for the caller's code */
    uint64_t position;
};

struct region {
    const struct binary *binary;
    const struct flow *flow;
    struct label *labels; /* one for each node */
};

void region__init(struct region *region, const struct binary *binary, const struct copy *copies,
                  size_t count);
void region__clear(struct region *region);

/* Whether `node` is a conditional branch of the function's own. */
bool region__branches_at(const struct region *region, uint32_t node);
/* Where outcome 0 or 1 of a branch leads. */
uint32_t region__edge(const struct region *region, uint32_t branch, unsigned outcome);
/* The one node that follows `node`. FLOW_NONE after a branch, and after a call by the caller. */
uint32_t region__follow(const struct region *region, uint32_t node);

/* The size in bytes of what the copy's function returns, or 0. */
unsigned region__result_size(const struct copy *copy);
/* The size of the largest thing that a parameter points to, the queue itself aside, or 0. */
unsigned region__message_size(const struct copy *copy);
