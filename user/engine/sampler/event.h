/* The perf events that can take the timer's place: a sample then comes every `period` events. */
#pragma once

#include <stdint.h>

#include "engine/perf_event.h"

struct event {
    const char *name; /* static; NULL for the timer */
    uint32_t type;
    uint64_t config, period;
    bool kernel_only; /* it never happens in user mode */
};

/*
 * Reads NAME or NAME/period=N/, as perf spells them, and fails unless this machine gives this user
 * that event. NULL and the clocks give the timer.
 */
bool event__choose(const char *text, struct event *event, GError **error);
struct perf_event_attr event__attributes(const struct event *event);
