/* What happened between two profiles of one run. */
#pragma once

#include "model/views.h"

/*
 * A profile of the time from `before`, which may be NULL for the start, to `now`. Its stacks are
 * one frame deep, so only the self time of its functions means anything. Losses and costs stay
 * those of the whole run. The caller frees it.
 */
struct profile *interval__between(const struct views *before, const struct views *now);
