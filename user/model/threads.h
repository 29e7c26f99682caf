/* What tells threads apart: their samples, their entry functions, and labels made from those. */
#pragma once

#include "model/waits.h"

struct thread_view {
    uint64_t samples;
    struct waiting waiting;
    const char *entry; /* the first function below libc's start code, or NULL */
    /*
     * Its name, or NAME/ENTRY when another thread has that name too. PROGRAM: comes first when a
     * thread of another program has.
     */
    char *label;
};

/* An array of struct thread_view, in the order of profile.threads. It borrows from the profile. */
GArray *threads__of(const struct profile *profile);
