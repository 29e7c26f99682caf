/* Keeps the number of threads and of distinct stacks bounded. No sample is ever dropped. */
#pragma once

#include "engine/sampler/stacks.h"

#define DEFAULT_BOUNDS ((struct bounds){.stacks = 1000000, .frames = 4000000})

/* Once there are many threads, merges by name those that have exited, but for the busiest. */
void bounds__merge_threads(struct bounds *bounds, struct stacks *stacks);
/*
 * Past the bounds, puts one FOLDED_FRAME in place of the inner frames of rare stacks. Returns the
 * number of samples that this has happened to for the first time.
 */
uint64_t bounds__fold_stacks(struct bounds *bounds, struct stacks *stacks);
