/* Starting a command in two steps, so that the engines are ready before it runs. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Whom a command runs as. */
struct launch_user {
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
    char *name, *home, *shell;
};

/* For a new child: takes the IDs and the environment of that user, and drops all capabilities. */
bool launch__become(const struct launch_user *user);

struct launch {
    pid_t pid;
    int channel;
};

/* Makes the child, which waits. It gets the signal mask that the caller has now. `user` may be
 * NULL. */
bool launch__prepare(struct launch *launch, char *const *command, const struct launch_user *user,
                     GError **error);
/* Lets it call exec. */
void launch__release(const struct launch *launch);
/*
 * The channel becomes readable once exec has succeeded or failed. Then: 0, the errno of exec, or
 * the negated errno of a failure to become the user.
 */
int launch__result(const struct launch *launch);
/* Ends a child that was never released. */
void launch__cancel(struct launch *launch);
