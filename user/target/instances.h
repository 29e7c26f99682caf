/*
 * The processes that are followed across restarts, and all that look like them. docs/attaching.md
 * has the rules by which a new process takes the place of one that has exited.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct instances_options {
    /* A followed process has exited. Called from GLib's default main context. */
    void (*on_vacancy)(void *context);
    void (*on_successor)(void *context, pid_t pid);
    void *context;
};

struct instances;

struct instances *instances__new(const struct instances_options *options);
void instances__free(struct instances *instances);

/* False if /proc does not tell what the process is. */
bool instances__follow(struct instances *instances, pid_t pid);
/*
 * Looks at any process. True if it is worth another look, because it runs a followed program and
 * may yet change its user or its title.
 */
bool instances__consider(struct instances *instances, pid_t pid);
/* The same for every process, oldest first. */
void instances__consider_all(struct instances *instances);

/* Whether a followed process has exited and has no successor yet. */
bool instances__have_vacancy(const struct instances *instances);
/* Whether a successor can begin with a fork alone. */
bool instances__follow_a_fork(const struct instances *instances);
