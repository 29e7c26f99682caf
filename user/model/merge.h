/* Merging the profiles of several runs or hosts. docs/recordings.md has the rules. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

/* A new profile, as if the runs had followed one another. `runs` holds struct profile. */
struct profile *merge__profiles(const GPtrArray *runs, GError **error);
