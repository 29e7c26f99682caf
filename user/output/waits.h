/* The report's table of the longest waits. */
#pragma once

#include <stdio.h>

#include "model/views.h"

/* Writes nothing if there were none. */
void waits__write(const struct views *views, FILE *out);
