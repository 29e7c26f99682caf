/* What `aeprof diff` writes. */
#pragma once

#include <stdio.h>

#include "model/comparison.h"

void comparison__write_text(const struct comparison *comparison, FILE *out);
void comparison__write_markdown(const struct comparison *comparison, FILE *out);

/* NEW's flame graph over BASE's, each coloured by the change in CPU time. */
void comparison__write_flames(const struct profile *base, const struct profile *new, FILE *out);
