/* The message traffic in the report and in the JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/traffic.h"

/* Writes nothing if `traffic` is NULL. */
void traffic__write(const struct traffic *traffic, FILE *out);
/* A JSON null if `traffic` is NULL. */
json_t *traffic__json(const struct traffic *traffic);
