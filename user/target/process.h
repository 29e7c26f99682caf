/* What a profiled process had mapped at the moment of the sample that is being read. */
#pragma once

#include "target/maps.h"

struct process;

pid_t process__pid(const struct process *process);
/* The executable mapping that holds `address`, already resolved, or NULL. */
const struct mapping *process__mapping_at(const struct process *process, uint64_t address);
const char *process__name(const struct process *process);

/* The processes that are being profiled. The caller reports what they do, in the order of time. */
struct process_table;

struct process_table *process_table__new(void);
void process_table__free(struct process_table *table);

/* NULL for a process that is not known. */
struct process *process_table__find(const struct process_table *table, pid_t pid);
/* Adds the process, with nothing mapped, if it is not known. */
struct process *process_table__get(struct process_table *table, pid_t pid);
/* The child takes the place of any earlier process with its PID. */
void process_table__fork(struct process_table *table, pid_t parent, pid_t child);
/*
 * Frees the processes that had already exited at the previous call. Read all samples between two
 * calls, and none can belong to a process that is freed.
 */
void process_table__sweep(struct process_table *table);
/* Ages the cache, and marks the binaries that these processes map as in use. */
void process_table__mark_binaries(const struct process_table *table, struct binary_cache *binaries);

void process__rename(struct process *process, const char *name);
/* Forgets every mapping, as exec does. */
void process__clear(struct process *process);
/* Copies an executable mapping in, in place of what it overlaps. */
void process__map(struct process *process, const struct mapping *mapping);

/* Adds the mappings that /proc shows and that are not yet known, and calls `on_new` for each. */
bool process__scan(struct process *process, struct binary_cache *binaries,
                   void (*on_new)(void *context, pid_t pid, const struct mapping *mapping),
                   void *context, GError **error);
/* When it was last scanned, or 0. */
uint64_t process__scanned_ns(const struct process *process);
