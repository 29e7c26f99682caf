/* What a sampled location means: its frames in the model, and the operations that run there. */
#pragma once

#include "discover/spins.h"
#include "engine/sampler/sampler.h"
#include "model/profile.h"
#include "session/survey.h"

#define PLACE_MAX_OPERATIONS 10

struct place {
    const struct symbol *function; /* or NULL */
    bool in_kernel;
    struct conduct conduct;
    unsigned signs; /* enum sign */
    unsigned operation_count;
    const struct operation *operations[PLACE_MAX_OPERATIONS]; /* innermost first */
    unsigned frame_count;
    uint32_t frames[]; /* indexes in profile.frames, innermost first */
};

struct places;

/* Without a profile, the places have no frames, which saves looking up their names. */
struct places *places__new(struct profile *profile, struct survey *survey, struct sampler *sampler);
void places__free(struct places *places);

/* `location` is the key of a cache, so it must outlive `places`. */
const struct place *places__get(struct places *places, const struct location *location);
