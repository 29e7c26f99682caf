/* Actor types, their handlers and their asks, in the report and in the JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/profile.h"

/* Writes nothing for a program with no actors. */
void actors__write(const struct profile *profile, FILE *out);
json_t *actors__json(const struct profile *profile);
