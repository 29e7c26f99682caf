/* Turns the details that the engines counted into the profile's actor types. */
#pragma once

#include "session/counting.h"
#include "session/timing.h"

/* `out` is indexed by operation id, and has its counts and cycles. */
void actors__gather(struct profile *profile, const struct counting *counting,
                    struct operation_profile *const *out, struct timing *timing);
