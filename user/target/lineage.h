/* A set of PIDs that children can inherit, as far as forks tell. It takes a megabyte at most. */
#pragma once

#include <sys/types.h>

enum membership {
    MEMBER_NOT,
    MEMBER_ALONE,
    MEMBER_WITH_CHILDREN,
};

struct lineage;

struct lineage *lineage__new(void);
void lineage__free(struct lineage *lineage);

enum membership lineage__get(const struct lineage *lineage, pid_t pid);
void lineage__set(struct lineage *lineage, pid_t pid, enum membership membership);
/* Give it every fork, in the order of time. It also forgets an earlier holder of the child's PID.
 */
void lineage__fork(struct lineage *lineage, pid_t parent, pid_t child);
