/* The agent's Prometheus metrics. docs/serve.md lists them. */
#pragma once

#include "model/profile.h"

struct metrics;

struct metrics *metrics__new(void);
void metrics__free(struct metrics *metrics);

/* `spent_ns` is how long it took to gather. */
void metrics__add_slice(struct metrics *metrics, const struct profile *slice, uint64_t spent_ns);
void metrics__count_answer(struct metrics *metrics, unsigned status);
void metrics__reset(struct metrics *metrics);

GBytes *metrics__text(struct metrics *metrics, unsigned processes, bool paused);
