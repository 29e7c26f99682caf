/* The user who started aeprof through sudo. */
#pragma once

#include "base/error.h"
#include "target/launch.h"

/* Reads SUDO_UID and SUDO_GID, if we are root. Fails if they are no IDs. */
bool invoker__find(GError **error);
/* NULL without sudo, and before invoker__find. */
const struct launch_user *invoker__get(void);

/*
 * Between these two, the calling thread uses files as that user: it can do only what they can, and
 * what it creates is theirs. Call `end` only if `begin` returned true. It keeps errno.
 */
bool invoker__begin(void);
void invoker__end(void);
