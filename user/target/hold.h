/* One thread of a process, held so that it can run system calls for us. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct hold {
    pid_t tid, pid;
    bool stopped; /* by ptrace */
};

/* Picks the thread of a running process that a short stop disturbs least. It is not stopped yet. */
bool hold__choose(struct hold *hold, pid_t pid, GError **error);
/* Makes it a ptrace stop, if it is not one already. */
bool hold__stop(struct hold *hold, GError **error);
/* Lets go of a thread that hold__stop has stopped. */
void hold__release(struct hold *hold);
