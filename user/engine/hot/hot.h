/* The hot-counter engine: exact counts from small patches in the target's own code. */
#pragma once

#include "engine/hot/placement.h"
#include "engine/sample.h"
#include "model/profile.h"
#include "target/process.h"

/* Sets, for each site of the plan, whether it has a safe patch. Returns whether any has. */
bool hot__can_patch(const struct plan *plan, bool running, bool *counted);

struct hot;

struct hot *hot__new(GError **error);
void hot__free(struct hot *hot);

/* The doorbell (doorbell_layout.h), and the file that every patched process maps. */
void *hot__doorbell(const struct hot *hot);
struct file_id hot__file(const struct hot *hot);

/* Whether hot__install would change anything. */
bool hot__has_work(struct hot *hot, const struct plan *plan, struct placement_options options);
bool hot__was_installed(const struct hot *hot, const struct plan *plan);
/* Lets go of a plan that no process runs and that has no counts, so that it can be freed. */
void hot__forget(struct hot *hot, const struct plan *plan);
/* What hot__install returned for that mapping, perhaps in a parent. NULL if it has no patches. */
const bool *hot__installed(const struct hot *hot, pid_t pid, const struct plan *plan,
                           uint64_t bias);

/* Work on one process, through one of its threads that ptrace has stopped. */
struct hot_visit;

struct hot_visit *hot__begin(struct hot *hot, pid_t tid, const GArray *maps, bool descendant,
                             GError **error);
/* Patches one binary. Returns, for each site, whether it is now counted; NULL if nothing changed.
 */
const bool *hot__install(struct hot_visit *visit, const struct plan *plan, uint64_t bias,
                         struct placement_options options, GError **error);
/* Takes out every patch of ours, and those that a dead aeprof left. `maps` are resolved. */
bool hot__remove(struct hot_visit *visit, GError **error);
void hot__end(struct hot_visit *visit);

enum hot_presence {
    HOT_ABSENT,  /* no aeprof has ever patched it */
    HOT_OURS,    /* this one has */
    HOT_LEFT,    /* one that has ended has; if it was killed, its patches are still there */
    HOT_FOREIGN, /* one that still runs has */
};

enum hot_presence hot__presence(const struct hot *hot, pid_t pid, const GArray *maps);

/* Moves a sample in a displaced instruction back to its place. One in a counter is overhead. */
enum sample_verdict hot__judge(const struct hot *hot, const struct process *process,
                               struct sample *sample);

/* What is counted during a pause is left out. The patches stay in place. */
void hot__pause(struct hot *hot, bool paused);
void hot__reset(struct hot *hot);
/* Reads give the counts of this moment until hot__next, after which they count on from them. */
void hot__cut(struct hot *hot);
void hot__next(struct hot *hot);
/* Keeps the counts as they are now, whatever the target does later. */
void hot__freeze(struct hot *hot);
/* Adds the counts and misses to `out`, which is indexed by operation id. */
void hot__read(const struct hot *hot, struct operation_profile *const *out);
/* The same for one binary, in all the processes that run it. */
void hot__read_plan(const struct hot *hot, const struct plan *plan,
                    struct operation_profile *const *out);
/* How often one outcome of a site came, on all CPUs. Absent if it has no counter. */
struct figure hot__read_outcome(const struct hot *hot, const struct site *site, unsigned outcome);
