/* Where samples come from: a BPF program (bpf_source.c), or plain perf events (perf_source.c). */
#pragma once

#include "base/error.h"
#include "engine/sample.h"
#include "engine/sampler/event.h"
#include "sampler_types.h"

struct source_options {
    struct perf_event_attr event; /* the timer, or what takes its place */
    unsigned frequency;           /* of the timer, or 0 */
    bool everything;
    int wakeups;                     /* an epoll set, which is told when a buffer is filling up */
    bool cgroup;                     /* everything in one is sampled: see set_cgroup */
    double wait_budget, hook_budget; /* see sampler_options */
    bool leisurely;                  /* likewise */
    /* `cost_ns` is how long the sample took to make, if that is known. */
    void (*on_sample)(void *context, struct sample *sample, const char *thread_name,
                      uint64_t cost_ns);
    void *context;
};

struct source_totals {
    uint64_t lost_samples, lost_waits, lost_lock_waits;
    uint64_t lock_cycle_ns;    /* see sample_counts */
    uint64_t lost_processes;   /* children that were not followed: there were too many at once */
    uint64_t unseen_processes; /* of the cgroup: they ended before they were added */
    bool user_mode_only;
    uint64_t cpu_ns; /* then the targets' time in both modes, if it is known */
};

/* The first member of each source. */
struct source {
    bool (*add)(struct source *source, pid_t pid, enum target_mode mode, GError **error);
    void (*remove)(struct source *source, pid_t pid);
    /* As sampler__set_cgroup. NULL in a source that cannot sample one. */
    void (*set_cgroup)(struct source *source, int directory);
    /* The PIDs of the processes that are being sampled and have not exited. */
    GArray *(*targets)(struct source *source);
    /* Whether that new child shares its parent's memory, as after vfork. Ask once. May be NULL. */
    bool (*borrows_memory)(struct source *source, pid_t child);
    void (*pause)(struct source *source, bool paused);
    /* Begins the waits in progress anew, and may hand on their time so far. May be NULL. */
    void (*cut_waits)(struct source *source, bool keep);
    /* Takes no more samples. Those in the buffers can still be read. */
    void (*stop)(struct source *source);
    /*
     * Calls `on_sample` for the samples taken up to `until_ns`, and at most one more. False if some
     * of them are held up behind a record that another CPU is still writing.
     */
    bool (*read)(struct source *source, uint64_t until_ns);
    /* `thorough` also gets what interrupts the targets to learn, as `stop` does. */
    struct source_totals (*totals)(struct source *source, bool thorough);
    void (*free)(struct source *source);
};

struct source *bpf_source__new(const struct source_options *options, GError **error);
/* Needs no privilege for the user's own processes, and cannot sample a cgroup. */
struct source *perf_source__new(const struct source_options *options, GError **error);
