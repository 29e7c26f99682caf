/*
 * Holds a launched command and its descendants at each moment when they have code that has not run:
 * after an exec, after the loader maps a library, and after a fork.
 *
 * A process is traced only for those moments. In between, hooks in its C library ring the doorbell.
 */
#pragma once

#include <sys/resource.h>

#include "engine/follow/doorbell.h"
#include "target/hold.h"

/* How to learn of a process's next exec or fork. */
enum following {
    FOLLOW_NOT,        /* it has no operations, and neither starts programs nor loads libraries */
    FOLLOW_BY_HOOKS,   /* or there is nothing more to learn */
    FOLLOW_BY_TRACING, /* it stays traced */
    FOLLOW_BY_CALLS,   /* the same, and stops at each system call, to be held when it maps code */
};

struct follower_options {
    void *doorbell; /* its memory, or NULL if there will be no hooks */
    struct file_id doorbell_file;
    void *context;
    /* Whether a program that has just been exec'ed must first be let run until it has set up. */
    bool (*needs_setup)(void *context, pid_t pid);
    /* A new program has its libraries mapped, and none of its own code has run. */
    enum following (*on_start)(void *context, struct hold *hold);
    /* Libraries may have been mapped. If `fresh`, none that on_load has not seen has run. */
    void (*on_load)(void *context, struct hold *hold, bool fresh);
    void (*on_fork)(void *context, pid_t parent, pid_t child);
    /* A program is let go before its exec, so that it gets its privileges. */
    void (*on_spared)(void *context, const char *path);
    void (*on_exit)(void *context, int wait_status, const struct rusage *usage);
};

struct follower;

/* `child` has not called exec yet. Blocks SIGCHLD, and runs from GLib's default main context. */
struct follower *follower__new(const struct follower_options *options, pid_t child);
/* Lets every process go. Only on_exit is called after this. */
void follower__stop(struct follower *follower);
void follower__free(struct follower *follower);

/* Forks are held only once this is called: hot counters are inherited, but uprobes are not. */
void follower__want_forks(struct follower *follower);
/* Code with operations has turned up, so nothing that could lead to more is skipped from now on. */
void follower__want_all(struct follower *follower);
/* Whether on_start is still to come for that process. */
bool follower__is_starting(const struct follower *follower, pid_t pid);
