/* How figures and the facts of a run are put into words. The caller frees each text. */
#pragma once

#include <stdio.h>

#include "model/views.h"

/* A lower bound of 0 says nothing, and would be read as a zero. */
bool wording__has_value(struct figure figure);
const char *wording__mark(struct figure figure);

char *wording__number(struct figure figure, int decimals, const char *unit);
char *wording__percent(struct figure share);
/* Three digits, in the unit that suits them. */
char *wording__time(struct figure ns);
char *wording__rate(struct figure per_second);
char *wording__function(const struct function_profile *function);
/* What its own samples, or all, weigh: time or events. */
char *wording__weight(const struct function_profile *function, bool total);

/* What became of the samples. */
char *wording__samples(const struct sample_counts *samples);
/* What each engine cost. Empty if none cost anything. */
char *wording__cost(const struct profile *profile);

/* The sections that say why figures are withheld, and what was not found. */
void wording__write_gaps(const struct views *views, FILE *out);
