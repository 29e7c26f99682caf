/* The findings, as sentences. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/views.h"

/* Writes nothing if there are none. */
void findings__write(const struct views *views, FILE *out);
json_t *findings__json(const struct views *views);
