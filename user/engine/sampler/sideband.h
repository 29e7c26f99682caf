/* What the targets do besides running: perf's records of mappings, names, forks and execs. */
#pragma once

#include "engine/sampler/task_events.h"
#include "target/lineage.h"
#include "target/maps.h"

/* For each CPU. A user may lock little memory, and without BPF the samples need most of it. */
#define SIDEBAND_BYTES (256UL << 10)
#define SMALL_SIDEBAND_BYTES (64UL << 10)

enum change_kind {
    CHANGE_MAP,
    CHANGE_FORK,
    CHANGE_EXEC,
    CHANGE_RENAME,
    CHANGE_UNKNOWN, /* a buffer was full, so records may be missing */
};

struct change {
    enum change_kind kind;
    uint64_t time_ns;
    pid_t pid;
    pid_t tid;              /* that made a mapping */
    pid_t parent;           /* of a fork */
    char *name;             /* of the process, or the mapping's path */
    struct mapping mapping; /* executable, and resolved as soon as its record was read */
};

void change__free(struct change *change);

struct sideband;

/* Adds its buffers to the epoll set `wakeups`, which then reports each new record. */
struct sideband *sideband__new(struct binary_cache *binaries, size_t buffer_bytes, int wakeups,
                               GError **error);
void sideband__free(struct sideband *sideband);

/* For choosing what is recorded. */
struct task_events *sideband__events(const struct sideband *sideband);

/*
 * Records on every CPU, and drops what is not about the returned members. An event on each task
 * needs no privilege, but costs the task some 400 ns at each context switch, and more at a fork.
 */
struct lineage *sideband__record_members(struct sideband *sideband, GError **error);

/* Has `on_birth`, unless that is NULL, told of the forks and execs of members and others alike. */
void sideband__report_births(struct sideband *sideband,
                             void (*on_birth)(void *context, pid_t pid, bool exec), void *context);

/* Queues the records that the kernel has written so far. Returns the time that it is up to. */
uint64_t sideband__read(struct sideband *sideband);
/* Takes the oldest change from the queue, unless it came after `until_ns`. The caller frees it. */
struct change *sideband__next(struct sideband *sideband, uint64_t until_ns);
uint64_t sideband__lost(const struct sideband *sideband);
