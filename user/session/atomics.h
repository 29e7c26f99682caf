/* Counts the locked instructions that run exactly as often as something that is counted already. */
#pragma once

#include "session/counting.h"

/* Fills profile.atomic_counts for those that were sampled. `out` is indexed by operation id. */
void atomics__count(struct profile *profile, const struct counting *counting,
                    struct operation_profile *const *out);
