/* What follows from an operation's counts and cycles. */
#pragma once

#include "model/profile.h"

/* Whether anything was counted or timed. */
bool measures__seen(const struct measures *measures);
/* Whether the operation is known not to have run, as opposed to not having been seen. */
bool measures__never_ran(const struct measures *measures);
/* The cycles in all. Work that hardly any sample hit is absent, not free. */
struct figure measures__cycles(const struct measures *measures);
/* The cycles for each counted operation or message. */
struct figure measures__average(const struct measures *measures);

/* Where that one of a latency's buckets starts, in nanoseconds. */
double latency__bucket_start(unsigned bucket);
/* The same with `steps` buckets to a doubling, and without stretching the first down to 0. */
double latency__step_start(unsigned bucket, unsigned steps);

/* The name of one `enum method` bit, or NULL past the last. */
const char *method__name(unsigned method);
