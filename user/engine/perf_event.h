/* Opens perf events. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

/* A descriptor, or -1 with errno set: ENODEV for a CPU that is offline, ESRCH for a dead task. */
int perf_event__open(struct perf_event_attr attributes, pid_t tid, int cpu);
/* Sets *error from errno, after perf_event__open has failed, and returns false. */
bool perf_event__failed(GError **error, const char *what);

/* An array of int that closes each descriptor in it. */
GArray *perf_event__new_list(void);
/* Turns each event of such a list on or off, with those that have inherited from it. */
void perf_event__enable_all(const GArray *list, bool enabled);
