/* What each of several runs measured, kept apart so that their spread is known. */
#pragma once

#include <glib.h>

#include "model/figure.h"

/* Recordings hold these numbers, so add new ones at the end. */
enum metric {
    METRIC_RUN,      /* one for each run that counts */
    METRIC_FAILED,   /* one for each that failed; its name says how */
    METRIC_WALL,     /* nanoseconds */
    METRIC_CPU,      /* nanoseconds, with all descendants */
    METRIC_PEAK,     /* resident bytes of the largest process */
    METRIC_CROWDING, /* the share of the machine that other work took */
    METRIC_COUNT,    /* of the named operation */
    METRIC_CYCLES,   /* its average */
    METRIC_FUNCTION, /* the named function's self time, in nanoseconds */
    METRIC_LOAD,     /* the same for each second, where a run is only a part of a program's life */
    METRIC_KINDS,
};

/* The values of several runs are simply those of one after those of another. */
struct run_value {
    enum metric metric;
    const char *name; /* or NULL */
    struct figure value;
};

struct profile;

/* Adds to profile.runs, and copies the name. */
void runs__add(struct profile *profile, enum metric metric, const char *name, struct figure value);
/*
 * Appends the runs of `from` to those of `into`, which may be the same profile only if it has none.
 * A profile that lists none is one run.
 */
void runs__append(struct profile *into, const struct profile *from);
/* How a process ended, for a wait status other than 0. The caller frees it. */
char *runs__describe_status(int status);
