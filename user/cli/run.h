/* One run of the main command: its progress or live view, and the writing of its outputs. */
#pragma once

#include "cli/outputs.h"
#include "session/session.h"

/*
 * Profiles until the target exits, `seconds` have passed (0 for no limit) or a signal comes, and
 * writes the outputs. Returns the exit status.
 */
int run__profile(struct session_options options, double seconds, bool live,
                 struct outputs *outputs);
