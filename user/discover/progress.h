/* Finds the registers that tell whether a loop has moved anything yet. */
#pragma once

#include "discover/flow.h"

/* What running one node does to the call in progress. */
enum progress_step {
    PROGRESS_KEEPS,
    PROGRESS_MOVES,
    PROGRESS_ENDS, /* what follows belongs to a new call */
};

/*
 * For each node, the set of registers that just before it are zero on every path that has moved
 * nothing, and above zero on every other. `steps` has one entry for each node. The caller frees it.
 */
uint32_t *progress__witnesses(struct binary *binary, const struct flow *flow, const uint8_t *steps);
