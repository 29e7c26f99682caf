/* Which processes descend from the launched command, when everything is sampled. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct lineage;

struct lineage *lineage__new(pid_t ancestor);
void lineage__free(struct lineage *lineage);

/* Give it every fork, in the order of time. */
void lineage__fork(struct lineage *lineage, pid_t parent, pid_t child);
/* False if `lineage` is NULL. */
bool lineage__has(const struct lineage *lineage, pid_t pid);
