/*
 * The governor holds the cost of uprobes under the budget. Each group of probes stays in until the
 * BPF program trips it. From then on it is put in for short bursts, at random times.
 */
#pragma once

#include "engine/uprobe/keeper.h"
#include "engine/uprobe/ledger.h"
#include "engine/uprobe/traffic/census.h"
#include "engine/uprobe/wake.h"
#include "engine/uprobe/witness.h"

/* One binary in one process. */
struct subject {
    pid_t pid, tid; /* `tid` is a live thread: the leader, unless that has exited */
    const struct plan *plan;
    uint64_t bias;
    int memory;
    struct gauges *gauges; /* or NULL */
    GPtrArray *groups;
    GArray *unprobed; /* struct choice: one for each operation that there was no room for */
};

enum group_phase {
    PHASE_OFF,
    PHASE_STEADY,
    PHASE_WAITING, /* for its next burst */
    PHASE_BURST,
};

/* A stretch of time with one burst at a random place in it. The burst stands for all of it. */
struct slot {
    uint64_t start_ns, length_ns;
    uint64_t booked_ns;         /* its start, or the last cut in it */
    struct gauge_values gauges; /* at that time */
};

struct group {
    struct governor *governor;
    struct subject *subject;
    unsigned number;
    enum purpose purpose;
    GArray *offsets, *cookies; /* uint64_t */
    GPtrArray *instructions;
    GPtrArray *ledgers;
    struct stream *stream; /* of PURPOSE_TRAFFIC */

    enum group_phase phase;
    unsigned orders; /* that the keeper has not reported as removed */
    unsigned timer;
    uint64_t retry_ns; /* when it may be tried again after it was given up, or 0 */
    bool was_hot;
    bool is_new; /* no burst has followed its trip */
    struct slot slot;
    struct unseen unseen;
    struct tracking *tracking;
    struct witness *witness; /* once it has been hot, if it counts */
    double burst_cost_ns;    /* expected */
    unsigned bursts, cool_in_a_row, cool_needed;
    unsigned leisure; /* how many times longer than the others its slots are */
};

struct governor {
    struct prober_options options;
    struct programs *programs;
    struct keeper *keeper;
    struct wake *wake;
    GHashTable *groups;   /* number -> struct group */
    GPtrArray *hot;       /* the groups that have bursts */
    GPtrArray *witnessed; /* those that have a witness */
    unsigned cell_timer;
    struct group *bursting;
    uint64_t measured_ns, steady_cost_ns; /* at the last look at the steady probes */
    double steady_load;                   /* their share of the time before that */
    unsigned timing;                      /* how many groups time calls */
    bool is_cut;                          /* all groups stay as governor__cut left them */
    uint64_t cut_ns;                      /* of the last cut, or 0 */
};

struct governor *governor__new(const struct prober_options *options, GError **error);
void governor__free(struct governor *governor);

/* Puts a group in. keeper__sync waits for that. */
void governor__start(struct group *group);
/* Takes it out, and brings its ledgers up to date. */
void governor__stop(struct group *group);
/* Brings its ledgers up to date, and returns what is known of the time that they do not cover. */
struct unseen governor__settle(struct group *group);
/* Takes it out, and forgets what it has seen. */
void governor__reset(struct group *group);

/* Before a cut, puts in again a group that was too hot some time ago. */
void governor__retry(struct group *group);
/* Ends a slice: books all that it has seen and missed so far. Its probes stay as they are. */
void governor__cut(struct group *group);
/* Forgets that slice, and every doubt that does not reach into the next. */
void governor__next(struct group *group);
