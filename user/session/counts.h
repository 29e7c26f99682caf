/* The counts of both engines together, with what neither saw. */
#pragma once

#include "session/counting.h"

/* Adds the counts to `out`, which is indexed by operation id, as is `leak_ns` (prober__read). */
void counts__read(const struct counting *counting, struct operation_profile *const *out,
                  unsigned core_count, double *leak_ns);
/* The same for one process of the roster. Only the totals mean anything. */
void counts__read_member(const struct counting *counting, const struct member *member,
                         struct operation_profile *const *out, unsigned core_count);
