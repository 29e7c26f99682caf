/* The source text that --source puts in the page. */
#pragma once

#include "model/views.h"

/* For views.sources. A file that the invoking user cannot read, or no regular one, is left out. */
GHashTable *sources__read(const struct profile *profile);
