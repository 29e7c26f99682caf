/* Gathers what the engines measured into one profile. */
#pragma once

#include "engine/sampler/sampler.h"
#include "session/counting.h"
#include "session/timing.h"

struct run_facts {
    const char *target;
    uint64_t duration_ns;
    uint64_t samples_in_stubs;
    struct timing *timing;
    bool glance; /* the timing adds to its last times, and the profile gets no stacks */
};

struct profile *results__gather(const struct run_facts *facts, struct counting *counting,
                                struct sampler *sampler);
