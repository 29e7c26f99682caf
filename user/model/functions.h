/* The function table: time from the stacks, and calls from the operation of the same name. */
#pragma once

#include "model/waits.h"

/* All frames of one name, inlined or not. The kernel's are kept apart. */
struct function_profile {
    const char *name;
    const char *object; /* NULL if unknown, or if several binaries have a function of this name */
    const struct frame *hottest; /* of those with a source line; NULL if there are none */
    bool kernel;
    uint64_t self_samples, total_samples;  /* a recursive function has each sample once */
    struct figure self_share, total_share; /* of all samples */
    struct figure self_ns, total_ns;
    struct waiting self_waiting, total_waiting;
    struct wall_time self_wall, total_wall;    /* set only if the profile has waits */
    const struct operation_profile *operation; /* or NULL */
    struct figure calls, ns_per_call;
    bool of_events; /* its samples weigh these, and not time */
    struct figure self_events, total_events;
};

/* An array of struct function_profile, most self time first. It borrows from the profile. */
GArray *functions__of(const struct profile *profile);
