/* One of the runs of --runs, in a process of its own, so that each starts from the same state. */
#pragma once

#include "session/session.h"

struct trial {
    struct profile *profile; /* of a run that succeeded, with its own runs filled in; or NULL */
    char *failure;           /* otherwise how it ended: "exited with status 3" */
    int status;              /* what aeprof would exit with for this run alone */
    bool last;               /* it was interrupted, or could not start; that has been said */
};

/* `timeout` is in seconds, or 0. The caller frees the profile and the text. */
struct trial trial__run(const struct session_options *options, double timeout);
