/* Sorts the probes for one binary in one process into groups, and gives them their BPF slots. */
#pragma once

#include "engine/uprobe/governor.h"

/* Finds a live thread and opens its memory. NULL if the process has gone. */
struct subject *subject__new(const struct probe_request *request);
/* Its groups must be off. */
void subject__free(struct subject *subject);

/*
 * Makes the groups for `choices`, which are in order. `timers` holds the operation of each of the
 * BPF program's timers, and grows.
 */
void subject__add_groups(struct subject *subject, struct governor *governor, const GArray *choices,
                         GPtrArray *timers);
