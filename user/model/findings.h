/* The few things that a reader should know first. Each holds at the near end of its interval. */
#pragma once

#include "model/waste.h"

/* In the order of the report. The comments say what `evidence` and `ns` hold. */
enum finding_kind {
    FINDING_PANICS,       /* how many */
    FINDING_LOST_REPLIES, /* the asks that timed out; the time that they waited */
    FINDING_STUCK_ASKS,   /* the asks still waiting at the end; the longest wait */
    FINDING_BACKLOG,      /* its growth, in messages a second */
    FINDING_BACKPRESSURE, /* the time as a share of the run's length; the time */
    FINDING_FUTEX,        /* the waits; the time */
    FINDING_SPIN_LOCK,    /* as for backpressure */
    FINDING_HOT_HANDLER,  /* its share of step time; its time */
    FINDING_IMBALANCE,    /* the busiest worker's share of their work; its work */
};

struct finding {
    enum finding_kind kind;
    const char *subject; /* an actor type, a handler or a function; NULL for imbalance */
    const char *file;    /* or NULL */
    unsigned line;
    struct figure evidence, ns;
};

/* An array of struct finding. It borrows from the profile. */
GArray *findings__of(const struct profile *profile, const struct waste *waste);
