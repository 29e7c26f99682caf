/* Which PIDs are targets, as far as the records of forks tell. It takes a megabyte at most. */
#pragma once

#include <sys/types.h>

enum membership {
    MEMBER_NOT,
    MEMBER_ALONE,
    MEMBER_WITH_CHILDREN,
};

struct members;

struct members *members__new(void);
void members__free(struct members *members);

enum membership members__get(const struct members *members, pid_t pid);
void members__set(struct members *members, pid_t pid, enum membership membership);
/* Also forgets an earlier holder of the child's PID. */
void members__fork(struct members *members, pid_t parent, pid_t child);
