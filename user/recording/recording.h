/* Recordings: a profile in a file. docs/recordings.md has the format. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "model/profile.h"

#define RECORDING_FORMAT "aeprof recording"
/* It goes up only for a change that an older reader would get wrong by skipping it. */
#define RECORDING_VERSION 1
/* Far above any measurement, and so low that sums and products of them stay finite. */
#define MAX_REAL 1e30

/* A failed write is left in the stream's error flag. It may run in any thread. */
void recording__write(const struct profile *profile, FILE *out);

/*
 * Of a file that is cut off or corrupt, it returns what was whole, with a note that says so, and
 * sets *damage to that note. With `damage` NULL, such a file is an error. The error's code is
 * ENOEXEC if the file is no recording at all.
 */
struct profile *recording__read(const char *path, const char **damage, GError **error);
