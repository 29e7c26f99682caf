/* What the targets do besides running: perf's records of mappings, names, forks and execs. */
#pragma once

#include "target/maps.h"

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
    pid_t parent;           /* of a fork */
    char *name;             /* of the process, or the mapping's path */
    struct mapping mapping; /* executable, and resolved as soon as its record was read */
};

void change__free(struct change *change);

struct sideband;

/* Adds its buffers to the epoll set `wakeups`, which then reports each new record. */
struct sideband *sideband__new(struct binary_cache *binaries, int wakeups, GError **error);
void sideband__free(struct sideband *sideband);

/* Records every thread of a running process, and those that they start. */
bool sideband__watch(struct sideband *sideband, pid_t pid, GError **error);
/* Records a process from its next exec on, with all its descendants. */
bool sideband__follow(struct sideband *sideband, pid_t pid, GError **error);
/* Records no more. What was recorded can still be read. */
void sideband__stop(struct sideband *sideband);

/* Queues the records that the kernel has written so far. Returns the time that it is up to. */
uint64_t sideband__read(struct sideband *sideband);
/* Takes the oldest change from the queue, unless it came after `until_ns`. The caller frees it. */
struct change *sideband__next(struct sideband *sideband, uint64_t until_ns);
uint64_t sideband__lost(const struct sideband *sideband);
