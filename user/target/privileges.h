/* Programs that gain privileges when they start, which an unprivileged tracer would take away. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether such a program loses them if aeprof traces its exec. */
bool privileges__lost_by_tracing(void);

/*
 * Whether the program is set-user-ID or set-group-ID or has file capabilities, or is a script whose
 * interpreter is. `path` and `directory` are as the thread gave them to execveat.
 */
bool privileges__gained_by(pid_t tid, int directory, const char *path);
