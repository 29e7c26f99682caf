/* Turns the sampled stacks into the model's stacks, and into each operation's time. */
#pragma once

#include "session/places.h"

struct timing;

/* Until it is given a profile, it only keeps time, for as long as the run. */
struct timing *timing__new(struct survey *survey, struct sampler *sampler);
void timing__free(struct timing *timing);

/* From now on it serves that profile. It keeps only what it has learned of tail calls. */
void timing__restart(struct timing *timing, struct profile *profile);
/* Adds all the stacks to the profile. Without one, takes in the samples since the last call. */
void timing__attribute(struct timing *timing);
/* For each core, the samples that had the operation on their stack. */
const uint64_t *timing__samples(struct timing *timing, const struct operation *operation);
