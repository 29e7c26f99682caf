/* Chooses the instructions to probe for a plan's sites and for the calls to time. */
#pragma once

#include "engine/uprobe/prober.h"
#include "probe_types.h"

/* Probes of one operation that are put in and taken out together. */
enum purpose {
    PURPOSE_COUNT,  /* these may see misses too */
    PURPOSE_MISSES, /* kept apart, because an idle loop makes them hot */
    PURPOSE_TIME,
    PURPOSE_TRAFFIC, /* all of one binary's, whatever their operations */
    /* The rest get only what the others leave of the budget. The last give way first. */
    PURPOSE_TIMEOUTS,
    PURPOSE_PANICS,
    PURPOSE_ASKS,
    PURPOSE_DETAILS, /* counts handlers */
};

static inline bool purpose__counts(enum purpose purpose)
{
    return purpose < PURPOSE_TIME || purpose == PURPOSE_DETAILS;
}

struct choice {
    const struct operation *operation;
    enum purpose purpose;
    const struct instruction *instruction; /* NULL: a site for which none will do */
    struct probe probe;                    /* without its slots */
    const struct operation *part;          /* an actor type that the same hits count for, or NULL */
};

/* struct choice, by operation and purpose. `memory` is the process's. */
GArray *selection__make(const struct probe_request *request, int memory);

/* For each node, whether a probe may go on it. The caller frees them. */
bool *selection__usable(const struct probe_request *request, int memory, const struct flow *flow);

/* Whether the instruction in the process is the file's, but for another uprobe. */
bool selection__is_intact(const struct binary *binary, const struct instruction *instruction,
                          int memory, uint64_t bias);
