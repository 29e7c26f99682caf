/* Turns the timers of the BPF program into figures. */
#pragma once

#include "model/profile.h"
#include "probe_types.h"

/* `timers` has one for each CPU. `doubt_ns` is how wrong the removed probe cost may be, per call.
 */
struct latency latency__read(const struct timer *timers, unsigned cpu_count, double doubt_ns);

/* Sets the cycles of each core and in total, unless that doubt is too large a part of them. */
void latency__read_cycles(const struct timer *timers, unsigned cpu_count, double doubt_ns,
                          struct operation_profile *out);

/* As far as its buckets tell. */
struct figure latency__longest(const struct timer *timer);
/* Leaves what it has gained since it was `earlier`. */
void timer__subtract(struct timer *timer, const struct timer *earlier);
