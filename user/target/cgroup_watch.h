/* Learning that a control group has come or gone, or that its members may have changed. */
#pragma once

#include <stdbool.h>

struct cgroup_watch;

/*
 * `directory` need not exist. `on_change` is called from GLib's default main context with a
 * descriptor of the group, or -1. `is_new`: that is another group than at the last call.
 */
struct cgroup_watch *cgroup_watch__new(const char *directory,
                                       void (*on_change)(void *context, int cgroup, bool is_new),
                                       void *context);
void cgroup_watch__free(struct cgroup_watch *watch);

/* Calls `on_change` now. */
void cgroup_watch__look(struct cgroup_watch *watch);
/* A process has started somewhere. Nothing tells if it was born into a group that has members. */
void cgroup_watch__look_soon(struct cgroup_watch *watch);
