/* Each process's own operation counts, for the profile. */
#pragma once

#include "session/counting.h"

/* `operations` are the profile's, indexed by operation id. */
void members__gather(struct profile *profile, const struct counting *counting,
                     struct operation_profile *const *operations);
