/* What the parts of the JSON share. */
#pragma once

#include <jansson.h>

#include "model/figure.h"

/* Any bytes as a valid string, and NULL as null. */
json_t *json__text(const char *text);
json_t *json__figure(struct figure figure);
