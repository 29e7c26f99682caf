/* SIGINT, SIGTERM and SIGHUP, as events in GLib's default main context. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct interrupt {
    int signal;
    bool from_terminal; /* so that our whole process group has had it */
};

typedef void interrupt_handler(const struct interrupt *interrupt, void *context);

/* Catches those that are not ignored. A command that is started next inherits nothing of this. */
bool interrupts__catch(interrupt_handler *handler, void *context, GError **error);
/*
 * Once the command has started: also catches a SIGINT or SIGTERM that came ignored or blocked, as
 * SIGINT does in a script's background job. SIGHUP stays ignored under nohup.
 */
void interrupts__catch_ignored(void);
