/* Adds one run's rows to those of a merged profile, by the rules in the schema. */
#pragma once

#include "model/schema.h"

struct combiner {
    struct profile *into;
    const struct profile *from;
    double cycle_scale, sample_scale; /* from the run's units to the merged ones */
};

/* A `fresh` row is zeroed, and becomes a copy. Fields that are MERGE_APART are left alone. */
void combiner__row(const struct combiner *combiner, const struct shape *shape, void *into,
                   const void *from, bool fresh);
/* Returns, for each row of `from`, the index of the row of `into` that took it. Free it. */
uint32_t *combiner__list(const struct combiner *combiner, const struct field *list, void *into,
                         const void *from);
