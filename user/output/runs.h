/* The summary of runs: as text, in the JSON, and as a compact line. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/digest.h"

/* These two are for a profile's outputs, and give nothing, or a JSON null, for a single run. */
void runs__write(const struct profile *profile, FILE *out);
json_t *runs__json(const struct profile *profile);

void runs__write_text(const struct digest *digest, FILE *out);
/* A JSON file with nothing but `target` and `runs`. */
void runs__write_json(const struct digest *digest, FILE *out);
void runs__write_compact(const struct digest *digest, FILE *out);

/* "wall time" or "mailbox_send cycles", and a value in its unit. The caller frees them. */
char *runs__label(enum metric metric, const char *name);
char *runs__value(enum metric metric, double value, bool estimated);
/* The value that comparisons use, or "n/a", or "-" if `series` is NULL. */
char *runs__typical(const struct series *series);
