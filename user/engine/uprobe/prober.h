/* The uprobe engine: counts sites and times long calls, within a budget. */
#pragma once

#include "discover/plan.h"
#include "engine/sample.h"
#include "model/profile.h"

struct prober_options {
    double budget;           /* the slowdown that probes may cause: 0.02 is 2% */
    double sample_period_ns; /* 0 if the samples are not of time */
    bool exact;              /* probe every call, at any cost */
    bool traffic;            /* follow messages from send to step */
    bool leisurely;          /* the run has no end, so bursts can be rare */
    bool attached;           /* the targets were running before */
};

/* One binary, as mapped by one process. */
struct probe_request {
    pid_t pid;
    const struct plan *plan; /* outlives the slice in which the process is forgotten */
    uint64_t bias;
    /*
     * For each site of the plan: a hot counter has it, so it is only to be timed. May be NULL.
     * No probe goes where the running code differs from the file.
     */
    const bool *counted;
    bool late; /* the code ran unseen during the run, so its counts are lower bounds */
};

struct prober;

/* Cheap: nothing is loaded until a probe is needed. Runs from GLib's default main context. */
struct prober *prober__new(const struct prober_options *options);
/* Does not wait for slow detaching. */
void prober__free(struct prober *prober);

/* Returns once the probes are in place. A site that cannot be probed shows in the figures. */
void prober__add(struct prober *prober, const struct probe_request *request);
/* The process has exited or replaced its program. What it counted is kept. */
void prober__forget(struct prober *prober, pid_t pid);
/* While it is paused, nothing is counted and no probe is in place. */
void prober__pause(struct prober *prober, bool paused);
/* Forgets what was counted. */
void prober__reset(struct prober *prober);
/*
 * Ends a slice without touching a probe. Reads give the figures of this moment until prober__next,
 * which forgets them. Nothing else may be called in between.
 */
void prober__cut(struct prober *prober);
void prober__next(struct prober *prober);
/* Ends the counting, and starts to remove the probes. */
void prober__stop(struct prober *prober);

enum sample_verdict prober__judge(struct prober *prober, const struct sample *sample);
/* For how long samples have been judged SAMPLE_DISTURBED. */
uint64_t prober__disturbed_ns(const struct prober *prober);
/* The CPU time that probes have cost the target. */
double prober__cost_ns(const struct prober *prober);

/*
 * Adds what the probes know to `out`, which has `count` entries and is indexed by operation id:
 * counts and misses; latency, where calls were timed; and cycles, only where every call was timed
 * well. `leak_ns` gets the part of each one's sampled time that may be the after-effect of traps.
 */
void prober__read(struct prober *prober, struct operation_profile *const *out, unsigned count,
                  double *leak_ns);
/* Adds the counts and misses of one process that is not forgotten to `totals`, by operation id. */
void prober__read_process(struct prober *prober, pid_t pid, struct measures *totals);
/* The message traffic, or NULL if it was not asked for. The caller frees it. */
struct traffic *prober__traffic(struct prober *prober);
/* Fills in the asks and panics of profile->actors. They are whole only at a cut or a stop. */
void prober__read_asks(const struct prober *prober, struct profile *profile);
