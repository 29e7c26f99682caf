/* What /proc says of a process that would hold as well for its next start. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NAMESPACE_KINDS 6

struct identity {
    pid_t pid, parent;
    uint64_t start_ms;  /* since the boot, as identity__now_ms */
    bool forked;        /* it has not called exec since its fork, as with a daemon */
    char *program;      /* its path, whether or not that file is still there */
    char *owner;        /* every user and group ID: real, effective, saved, and for files */
    char *cgroup;       /* its path in cgroup v2, or "" */
    char *arguments;    /* a digest of the command line */
    char *surroundings; /* the working directory, and a digest of the environment */
    uint64_t namespaces[NAMESPACE_KINDS];
};

/* NULL if the process has gone, is in the middle of an exec, or may not be looked at. */
struct identity *identity__read(pid_t pid);
void identity__free(struct identity *identity);

/* The path of the program that a thread runs, or NULL, for one system call. The caller frees it. */
char *identity__program(pid_t tid);
/* Whether `later` may be a new start of `earlier`, whatever their surroundings. */
bool identity__repeats(const struct identity *later, const struct identity *earlier);
/* Whether all that is in the cgroup of `earlier` now has started after it. */
bool identity__cgroup_is_renewed(const struct identity *earlier);
/* Orders processes by their start, as strcmp does. */
int identity__compare_age(const struct identity *a, const struct identity *b);
uint64_t identity__now_ms(void);
