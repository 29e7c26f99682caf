/* The threads of a running process, from /proc. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* An array of pid_t, which is empty if the process is gone. */
GArray *threads__list(pid_t pid);
/* Every process that /proc shows, kernel threads too: an array of pid_t. */
GArray *threads__processes(void);
/* The name of a thread or a process, or NULL. The caller frees it. */
char *threads__name(pid_t tid);
/*
 * `pid` itself, unless its main thread has exited before the others. /proc then shows the memory
 * only under their IDs, and this gives one of them.
 */
pid_t threads__living(pid_t pid);
/* Fails, with the reason, unless `pid` is a process that runs a program and is not aeprof. */
bool threads__check_process(pid_t pid, GError **error);
