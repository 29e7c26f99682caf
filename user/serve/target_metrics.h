/* The metrics about the target: its operations, actor types, handlers and messages. */
#pragma once

#include "model/profile.h"
#include "serve/registry.h"

struct target_metrics;

/* It borrows the registry. */
struct target_metrics *target_metrics__new(struct registry *registry);
void target_metrics__free(struct target_metrics *metrics);
void target_metrics__add(struct target_metrics *metrics, const struct profile *slice);
