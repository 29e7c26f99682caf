/* The course of one run: when it ends, what becomes of the command, and the exit status. */
#pragma once

#include "cli/outputs.h"
#include "session/session.h"

/*
 * Profiles until the target exits, `seconds` have passed (0 for no limit) or a signal comes, and
 * writes the outputs. Returns the exit status. It sets `on_exit` and `context` itself.
 */
int run__profile(struct session_options options, double seconds, bool live,
                 struct outputs *outputs);
/* Says why session__start failed, and returns the exit status for that. */
int run__fail_to_start(const GError *error);
