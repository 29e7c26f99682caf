/* A control group of version 2, and the processes in it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Opens its directory. `path` is that directory, or starts at the root of the hierarchy. */
int cgroup__open(const char *path, GError **error);
/* The processes in it and in its descendants that aeprof can see: an array of pid_t. */
GArray *cgroup__processes(int directory);
/* The path of the one with that ID, from the root of the hierarchy, interned. NULL if unknown. */
const char *cgroup__path(uint64_t id);
