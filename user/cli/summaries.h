/* The parts of `aeprof report` that need only the summary of runs. Each returns the exit status. */
#pragma once

#include "cli/outputs.h"

/* --trend: each operand is FILE or NAME=FILE. */
int summaries__trend(char *const *operands, const struct outputs *outputs);
/* --compact: of a compact line, a CSV, or any number of recordings. */
int summaries__compact(char *const *operands, const struct outputs *outputs);
/* The report of one compact line or CSV. */
int summaries__show(char *const *operands, const struct outputs *outputs);
