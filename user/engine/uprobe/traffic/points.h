/* Chooses the instructions at which sends and steps are seen. */
#pragma once

#include "discover/plan.h"
#include "engine/uprobe/selection.h"

/*
 * Appends a struct choice for each probe that the plan's traffic needs, and returns NULL. If some
 * of it cannot be seen, appends none and returns why, interned. `unsure_takes` gets the names of
 * the actor types whose steps do not show whether they have found a message.
 */
const char *traffic_points__choose(const struct probe_request *request, int memory, GArray *choices,
                                   GHashTable *unsure_takes);
