/* Each figure across commits or jobs: a table with bars, and a plot. */
#pragma once

#include <stdio.h>

#include "model/digest.h"

struct trend {
    unsigned count;
    char **names;
    struct digest **digests;
};

void trend__write_text(const struct trend *trend, FILE *out);
void trend__write_svg(const struct trend *trend, FILE *out);
