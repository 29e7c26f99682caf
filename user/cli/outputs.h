/* The output options, and the outputs that they ask for. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

struct outputs;

struct outputs *outputs__new(void);
void outputs__free(struct outputs *outputs);

/* --quiet, and an option for each format. Parsing them fills `outputs`. */
const GOptionEntry *outputs__options(const struct outputs *outputs);
bool outputs__quiet(const struct outputs *outputs);
/* The files that were given for one of `formats`, or NULL. */
char *const *outputs__paths(const struct outputs *outputs, size_t format);
/* Whether an output that was asked for reads the timeline. */
bool outputs__need_timeline(const struct outputs *outputs);

/* After parsing: checks every destination, so that no run is wasted on one that is unwritable. */
bool outputs__open(struct outputs *outputs, GError **error);
/* Writes all that it can, says what failed, and returns whether nothing did. */
bool outputs__write(struct outputs *outputs, const struct profile *profile);
/*
 * Writes in the middle of a run, and says where. With `live`, it leaves out the text report and
 * terminals. If that leaves nothing, the text report goes to a new file in the current directory.
 */
void outputs__save(struct outputs *outputs, const struct profile *profile, bool live);

/* Whether a recording goes to a file. */
bool outputs__have_checkpoints(const struct outputs *outputs);
/* Replaces those files, and says nothing. It may run in any thread. */
bool outputs__checkpoint(const struct outputs *outputs, const struct profile *profile,
                         GError **error);
