/* The findings, as sentences. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/views.h"

/* The caller frees it. Names in it are not yet escaped. */
char *findings__sentence(const struct views *views, const struct finding *finding);
/* Writes nothing if there are none. */
void findings__write(const struct views *views, FILE *out);
json_t *findings__json(const struct views *views);
