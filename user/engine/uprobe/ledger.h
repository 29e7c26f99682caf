/* All that the probes of one operation in one process have seen, and the figures that follow. */
#pragma once

#include "engine/uprobe/gauges.h"
#include "engine/uprobe/scaling.h"
#include "engine/uprobe/selection.h"

struct ledger {
    const struct operation *operation;
    enum purpose purpose;
    unsigned cpu_count;
    unsigned slot;            /* of its tally */
    bool affects[QUANTITIES]; /* whether its probes can add to each */
    const char *incomplete;   /* why some of its sites have no probe, or NULL */
    struct tally *read;       /* by CPU: the tally when it was last read */
    struct tally *steady;     /* by CPU: what was seen while the probes stayed in */
    struct scaling *scalings; /* by CPU and quantity, then for all CPUs; NULL before any burst */
    struct scaling *slices;   /* likewise, of the bursts since the last cut */
    double load_ns, plain_ns; /* what the plain bursts cost, and how long they were */
};

/* What the tally has gained since it was last read. */
struct gain {
    struct tally *cpus;
    double cost_ns;    /* on all CPUs */
    double busiest_ns; /* on one */
};

/* The time during which the probes were not in, and what is known of it. */
struct unseen {
    double time_ns;
    bool sliced;    /* it is one slice of an endless run */
    bool saturated; /* probes changed the program's rate beyond repair, so only gauges can tell */
    const struct tracking *tracking, *steps;
    struct gauge_growth growth;
    double hidden; /* what floods between the bursts may add to their estimate, as a share of it */
    const char *missed; /* why events may have gone unseen that no estimate allows for, or NULL */
    const char *blind;  /* why nothing is known of it, or NULL */
};

struct ledger *ledger__new(const struct operation *operation, enum purpose purpose, unsigned slot,
                           unsigned cpu_count);
void ledger__free(struct ledger *ledger);
void ledger__reset(struct ledger *ledger);
/* Forgets the counts, but not what the bursts have taught. */
void ledger__next(struct ledger *ledger);

/* Takes over `now`, the tally of each CPU. */
struct gain ledger__gain(struct ledger *ledger, struct tally *now);
void gain__clear(struct gain *gain);
void ledger__add_steady(struct ledger *ledger, const struct gain *gain);
void ledger__add_burst(struct ledger *ledger, const struct gain *gain, bool dosed, double length_ns,
                       double weight_ns);

/* The highest rate that a burst of this slice saw, over their mean. */
double ledger__peak(const struct ledger *ledger);
/* What its probes cost while they stayed in. */
double ledger__steady_cost_ns(const struct ledger *ledger);
/* Adds its counts and misses to `out`. */
void ledger__read(const struct ledger *ledger, const struct unseen *unseen,
                  struct operation_profile *out);
