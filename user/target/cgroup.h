/* A control group of version 2, and the processes in it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Opens its directory. `path` is that directory, or starts at the root of the hierarchy. */
int cgroup__open(const char *path, GError **error);
/* The same for a directory alone. -1 unless it is a cgroup. */
int cgroup__open_directory(const char *path);
/* The directory that it has, or will have once it is made. The caller frees it. */
char *cgroup__directory(const char *path, GError **error);
/* The processes in it and in its descendants that aeprof can see: an array of pid_t. */
GArray *cgroup__processes(int directory);
/* The path of the one with that ID, from the root of the hierarchy, or NULL. The caller frees it.
 */
char *cgroup__path(uint64_t id);
