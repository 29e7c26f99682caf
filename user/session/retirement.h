/* Frees the binaries that nothing maps any more, and leaves their names in the stacks. */
#pragma once

#include "engine/sampler/sampler.h"
#include "session/counting.h"

struct retirement;

/*
 * It runs from GLib's default main context, where no one holds a borrowed binary or plan.
 * `in_slices`: the counts are taken now and then, after which binaries with operations can go too.
 */
struct retirement *retirement__new(struct counting *counting, struct sampler *sampler,
                                   bool in_slices);
void retirement__free(struct retirement *retirement);
