/* The report's tables of processes, threads and cgroups. */
#pragma once

#include <stdio.h>

#include "model/views.h"

/* Writes nothing for a profile of one process. */
void groups__write(const struct views *views, FILE *out);
