/* Gathers what the engines measured into one profile. */
#pragma once

#include "engine/sampler/sampler.h"
#include "session/counting.h"

struct run_facts {
    const char *target;
    uint64_t duration_ns;
    uint64_t samples_in_stubs;
};

struct profile *results__gather(const struct run_facts *facts, struct counting *counting,
                                struct sampler *sampler);
