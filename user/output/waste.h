/* Idle time, atomic operations and contention, in the report and the JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/views.h"

/* Leaves out each section that has nothing to say. */
void waste__write(const struct views *views, FILE *out);
/* Sets `idle`, `atomics` and `contention`. */
void waste__add_json(const struct views *views, json_t *root);
