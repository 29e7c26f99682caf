/* Sees to it that every site in every target process is counted, by a hot counter or a uprobe. */
#pragma once

#include "engine/follow/follower.h"
#include "engine/hot/hot.h"
#include "engine/uprobe/prober.h"
#include "session/notes.h"
#include "session/roster.h"
#include "session/survey.h"

#define RAN_UNSEEN "its code ran before aeprof could count it"

struct counting {
    struct survey *survey;
    struct prober *prober;
    struct roster *roster;
    struct hot *hot; /* NULL when nothing may be patched */
    bool hot_counters;
    bool patches_running; /* processes that aeprof did not launch */
    bool stopped;
    bool uses_uprobes;      /* to count, not only to time */
    GHashTable *processes;  /* pid -> what the prober has been given for it */
    GHashTable *late;       /* the plans whose code ran before it was counted */
    GHashTable *unseen;     /* struct site -> why some of its hits are not counted */
    const char *no_uprobes; /* why there can be none, with the cure; or NULL */
    struct notes *notes;
    bool is_cut;
    uint64_t slice_age; /* of the binary cache, when the slice began */
    GArray *debts;      /* what earlier slices were clamped by */
};

/* Takes over the engines. */
struct counting *counting__new(struct survey *survey, struct prober *prober, struct hot *hot,
                               bool hot_counters, bool patches_running);
void counting__free(struct counting *counting);
void counting__pause(struct counting *counting, bool paused);
void counting__reset(struct counting *counting);
void counting__stop(struct counting *counting);
/*
 * Ends a slice. Its counts are then read once, and counting__next forgets them along with every
 * doubt that does not reach into the next slice. Nothing else may be called in between.
 */
void counting__cut(struct counting *counting);
void counting__next(struct counting *counting);

/*
 * Covers the modules of a held process that are not covered yet, none of which has run. Returns
 * whether the hooks, if asked for, are in place.
 */
bool counting__cover_held(struct counting *counting, struct hold *hold, const struct layout *layout,
                          bool hooks);
/* Covers one module of a running process. `late`: it has run unseen during this run. */
void counting__cover_running(struct counting *counting, pid_t pid, struct module module, bool late);
/*
 * The same for a process that has started during the run. Its counts are whole from this moment on,
 * which the roster keeps, instead of being lower bounds.
 */
void counting__join(struct counting *counting, pid_t pid, struct module module);
/* Takes the hot counters out of a process that aeprof did not launch. */
void counting__unpatch(struct counting *counting, pid_t pid);
void counting__inherit(struct counting *counting, pid_t parent, pid_t child);
/* The same for a child that has been running since its fork. */
void counting__inherit_late(struct counting *counting, pid_t parent, pid_t child);
/* The same, but the child joins, as with counting__join. */
void counting__join_fork(struct counting *counting, pid_t parent, pid_t child);
/* The process has replaced its program. */
void counting__forget(struct counting *counting, pid_t pid);
/* Lets go of a plan that has not run in this slice. False if something still refers to it. */
bool counting__release(struct counting *counting, const struct plan *plan);

/* What the uprobes have counted in one process: struct measures, by operation id. */
GArray *counting__probed(const struct counting *counting, pid_t pid);
