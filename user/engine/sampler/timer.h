/* The timer that interrupts a CPU for each sample: its period, and what an interrupt costs. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/error.h"

/* The kernel silently lengthens any period below 10 microseconds. */
#define TIMER_MAX_FREQUENCY 100000

/* Fails for a frequency that the kernel would not deliver. */
bool timer__check(unsigned frequency, GError **error);
uint64_t timer__period_ns(unsigned frequency);
struct perf_event_attr timer__event(uint64_t period_ns);

/* What one tick takes from the thread that it interrupts. Measured on the first call, in 2 ms. */
double timer__interrupt_ns(void);
