/* The summary of one or more runs: what a compact line holds, and what is compared. */
#pragma once

#include "model/profile.h"
#include "model/statistics.h"

/* Of the compact line. It goes up when a field goes away or changes its meaning. */
#define DIGEST_VERSION 1

enum origin {
    ORIGIN_PROFILE,
    ORIGIN_CSV,    /* which has no intervals */
    ORIGIN_MACROS, /* a CSV that looks like one from Aether's own macros */
};

/* One metric over the runs. */
struct series {
    enum metric metric;
    const char *name; /* "" if the metric needs none */
    unsigned runs;    /* those in which it is known; with 0, only `why` is set */
    const char *why;  /* it is not known in some run, or NULL */
    struct spread spread;
    double doubt; /* the standard error of the mean from estimates alone; 0 if all are exact */
};

struct digest {
    const char *target;
    enum origin origin;
    unsigned runs, failed;
    GPtrArray *series; /* struct series, in the order of their first values */
    GPtrArray *notes;  /* from digest__text */
    GHashTable *index;
    GStringChunk *texts;
};

struct digest *digest__new(void);
struct digest *digest__of(const struct profile *profile);
void digest__free(struct digest *digest);

const char *digest__text(struct digest *digest, const char *text);
/* That series, or NULL. */
struct series *digest__find(const struct digest *digest, enum metric metric, const char *name);
/* That series, which is added if it is new. */
struct series *digest__series(struct digest *digest, enum metric metric, const char *name);

/* Its name in the JSON and in a compact line; NULL for those that are only counted. */
const char *metric__key(enum metric metric);
bool metric__is_function(enum metric metric);
