/* Two digests side by side, and whether the second is worse. */
#pragma once

#include "model/digest.h"

enum verdict {
    VERDICT_FINE,       /* the whole interval is within the tolerance */
    VERDICT_BETTER,     /* past the tolerance and the noise */
    VERDICT_REGRESSION, /* likewise */
    VERDICT_UNCLEAR,    /* the data allows both a regression and none */
    VERDICT_UNKNOWN,    /* a side has no value */
    VERDICT_VANISHED,
    VERDICT_NEW,
    VERDICT_NONE, /* a count, which is shown and not judged */
    VERDICT_KINDS,
};

struct change {
    enum metric metric;
    const char *name;
    const struct series *base, *new; /* one may be NULL */
    struct figure ratio;             /* exact only if nothing is known of the noise */
    enum verdict verdict;
};

/* These are the exit statuses too. */
enum outcome {
    OUTCOME_FINE,
    OUTCOME_REGRESSION,
    OUTCOME_CANNOT_COMPARE
};

struct comparison {
    const struct digest *base, *new;
    double tolerance;
    GArray *changes;  /* struct change */
    GPtrArray *notes; /* lines that the user should read; they hold no text from a file */
    unsigned verdicts[VERDICT_KINDS];
    enum outcome outcome;
    const char *why; /* it cannot compare */
};

/* It borrows the digests. `tolerance` is a ratio of at least 1. */
struct comparison *comparison__new(const struct digest *base, const struct digest *new,
                                   double tolerance);
void comparison__free(struct comparison *comparison);
