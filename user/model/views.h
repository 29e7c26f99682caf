/* A profile together with what is derived from it, computed once for all outputs. */
#pragma once

#include "model/findings.h"
#include "model/functions.h"
#include "model/summary.h"
#include "model/threads.h"

struct source_line {
    unsigned number;
    char *text;
};

struct views {
    const struct profile *profile;
    struct summary summary;
    GPtrArray *operations; /* struct operation_profile: those that outputs list, so no ANY_SEND */
    GArray *functions;     /* struct function_profile */
    GArray *threads;       /* struct thread_view */
    GArray *waits;         /* struct wait_view */
    struct waste *waste;
    GArray *findings; /* struct finding */
    /* With --source: from a frame's file to a GArray of struct source_line. The views free it. */
    GHashTable *sources;
    int64_t start_unix_ns; /* when the profile began, if the caller knows and has set it */
};

/* The profile must outlive the views, unchanged. */
struct views *views__new(const struct profile *profile);
void views__free(struct views *views);
