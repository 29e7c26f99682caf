/* Waits for the successors of processes that exit. */
#pragma once

#include "base/error.h"
#include "target/instances.h"

struct succession;

/*
 * `on_successor` is called from GLib's default main context. `hears_of_births`: succession__birth
 * will be called for every fork and exec, so /proc is hardly ever searched.
 */
struct succession *succession__new(const pid_t *pids, size_t count, bool hears_of_births,
                                   void (*on_successor)(void *context, pid_t pid), void *context,
                                   GError **error);
void succession__free(struct succession *succession);

/* Any process has called exec, or has been forked. This only arranges for a look. */
void succession__birth(struct succession *succession, pid_t pid, bool exec);
