/* Turns the sampled stacks into the model's stacks, and into each operation's time. */
#pragma once

#include "session/places.h"

/*
 * Adds the threads, frames and stacks to `profile`. Returns the samples in which each operation ran
 * on each core, at [id * core_count + core]. The caller frees them.
 */
uint64_t *timing__attribute(struct profile *profile, struct survey *survey,
                            struct sampler *sampler);
