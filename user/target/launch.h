/* Starting a command in two steps, so that the engines are ready before it runs. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct launch {
    pid_t pid;
    int channel;
};

/* Makes the child, which waits. It gets the signal mask that the caller has now. */
bool launch__prepare(struct launch *launch, char *const *command, GError **error);
/* Lets it call exec. */
void launch__release(const struct launch *launch);
/* Becomes readable once exec has succeeded or failed. Then: 0, or the errno of the failure. */
int launch__result(const struct launch *launch);
/* Ends a child that was never released. */
void launch__cancel(struct launch *launch);
