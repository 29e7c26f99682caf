/* Ends a workload whose own assumption has failed. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* It takes no lock of stdio's, so a signal handler or the child of a vfork may call it. */
static inline void require(bool holds, const char *what)
{
    if (holds)
        return;
    dprintf(STDERR_FILENO, "%s: %s failed: %m\n", program_invocation_short_name, what);
    _exit(EXIT_FAILURE);
}
