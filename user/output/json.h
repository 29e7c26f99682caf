/* What the parts of the JSON share. */
#pragma once

#include <jansson.h>

/* Any bytes as a valid string, and NULL as null. */
json_t *json__text(const char *text);
