/* The profile: all that the engines measured. Every output is a function of this alone. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "model/actors.h"
#include "model/figure.h"
#include "model/latency.h"
#include "model/losses.h"
#include "model/process_tree.h"
#include "model/role.h"
#include "model/runs.h"
#include "model/traffic.h"
#include "model/use.h"
#include "model/wait.h"

enum method {
    METHOD_HOT_COUNTERS = 1 << 0,
    METHOD_UPROBES = 1 << 1,
    METHOD_BURSTS = 1 << 2,
    METHOD_SAMPLES = 1 << 3,
    METHOD_RUNTIME_COUNTERS = 1 << 4, /* the runtime's own, matched to bursts */
};

struct measures {
    struct figure count, misses;
    struct figure cycles; /* in all, on the CPU, callees included */
};

struct operation_profile {
    const char *name, *label;
    enum operation_role role;
    bool batch, can_miss;
    unsigned count_methods, time_methods; /* enum method */
    struct measures total;
    struct measures *cores; /* profile.core_count of them */
    struct latency latency;
};

/* Something that was looked for and not found. */
struct missing {
    const char *name, *why;
};

struct frame {
    const char *name;
    const char *object; /* the binary's path, or NULL */
    const char *file;   /* or NULL */
    unsigned line;
    bool inlined, kernel;
};

/* For sets of frames whose equal texts are equal pointers. */
guint frame__hash(gconstpointer key);
gboolean frame__equal(gconstpointer left, gconstpointer right);

struct thread {
    pid_t pid, tid;
    const char *process_name, *name;
    const char *cgroup; /* its path, or NULL */
};

struct stack {
    uint32_t thread; /* index in profile.threads */
    uint32_t core;
    enum activity activity;
    uint64_t samples;     /* on the CPU, so 0 in a stack that waited */
    struct waited waited; /* off the CPU */
    bool whole;
    enum use use;
    bool worker;     /* it is inside the loop of one of the runtime's threads */
    uint64_t atomic; /* the address of the locked instruction that it was in, or 0 */
    uint32_t depth;
    uint32_t *frames; /* indexes in profile.frames, root first; the profile g_frees it */
};

/* What the samples weigh when it is not time. */
struct sampled_event {
    const char *name; /* NULL for the timer */
    uint64_t period;  /* the events from one sample to the next */
    double weight;    /* those that a kept sample stands for: more, if others are missing */
};

/* One operation in one process. */
struct process_count {
    pid_t pid;
    const char *process_name;
    const struct operation_profile *operation;
    struct figure count, misses;
    double from_seconds; /* when its counting began, if the process had run before that; or 0 */
};

/* The samples of one on-CPU stack in one tick of the timeline. */
struct moment {
    uint32_t tick;  /* from the start of the run, in profile.tick_ns */
    uint32_t stack; /* index in profile.stacks */
    uint32_t samples;
};

/* By tick, then by stack. */
gint moment__compare(gconstpointer left, gconstpointer right);

/* How often one locked instruction ran. */
struct atomic_count {
    const char *object; /* from profile__text */
    uint64_t address;
    struct figure count;
};

struct profile {
    const char *target; /* the command line, or the PIDs and their names */
    double seconds;     /* wall time covered */
    double held_ns;     /* of a command's wall time, what it stood still for aeprof to set up */
    double cycles_per_ns;
    double sample_period_ns;
    double sample_weight_ns;    /* what a kept sample stands for: more, if others are missing */
    struct sampled_event event; /* with one, the two above are 0, and no time comes from samples */
    unsigned core_count;
    struct sample_counts samples;
    /* Shares of the target's CPU time, or of the wall time if that is more. */
    struct figure sampling_cost, uprobe_cost, hot_counter_cost;

    struct process_tree *tree; /* of a launched command, or NULL */
    struct traffic *traffic;   /* with --actors, or NULL */

    GPtrArray *operations;  /* struct operation_profile: those that were found */
    GArray *process_counts; /* struct process_count, a process after another */
    GArray *actors;         /* struct actor_profile, the most samples first */
    GArray *runs;           /* struct run_value; empty for a single run */
    GArray *missing;        /* struct missing */
    GPtrArray *notes;       /* lines that the user should read, from profile__text */
    GArray *frames;         /* struct frame */
    GArray *threads;        /* struct thread */
    GArray *stacks;         /* struct stack; two may differ only in what the model leaves out */
    GArray *timeline;       /* struct moment, by tick; empty unless an output asked for it */
    double tick_ns;
    GArray *lock_waits;    /* struct stack: futex waits on locks, which are in no other view */
    GArray *atomic_counts; /* struct atomic_count */
    GStringChunk *texts;
    GHashTable *frame_index; /* only for profile__add_frame */
};

struct profile *profile__new(unsigned core_count);
void profile__free(struct profile *profile);

/* A copy that lives as long as the profile, shared between equal texts. NULL stays NULL. */
const char *profile__text(struct profile *profile, const char *text);

/* Its counts start at an exact 0 and its cycles absent. The names are copied. */
struct operation_profile *profile__add_operation(struct profile *profile, const char *name,
                                                 const char *label, enum operation_role role);
/* Those of one core, or with core == core_count, the total. */
static inline struct measures *operation_profile__at(struct operation_profile *operation,
                                                     unsigned core, unsigned core_count)
{
    return core < core_count ? &operation->cores[core] : &operation->total;
}

void profile__add_note(struct profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Makes its counts, or only its misses, lower bounds on every core. */
void profile__mark_incomplete(struct operation_profile *operation, unsigned core_count,
                              bool misses_only, const char *why);
/* The index of that frame, which is added, with its texts copied, if it is new. */
uint32_t profile__add_frame(struct profile *profile, const struct frame *frame);
/* The events that so many samples stand for. */
struct figure profile__events(const struct profile *profile, uint64_t samples);
/* Drops the counts of locked instructions that `part` lacks, because no sample fell on them. */
void profile__keep_atomics_of(struct profile *sum, const struct profile *part);
