/* Finds the programs of tests/workloads. */
#pragma once

#include <glib.h>

/* The caller frees it. */
static inline char *workload__path(const char *name)
{
    return g_build_filename(g_getenv("BUILD") ?: "build", "tests/workloads", name, NULL);
}
