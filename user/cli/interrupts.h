/* SIGINT, SIGTERM, SIGHUP, SIGUSR1 and SIGUSR2, as events in GLib's default main context. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct interrupt {
    int signal;
    bool from_terminal; /* so that our whole process group has had it */
};

typedef void interrupt_handler(const struct interrupt *interrupt, void *context);

/* Catches and queues those that are not ignored. A command inherits nothing of this. */
bool interrupts__catch(GError **error);
/*
 * Once the command has started: hands them to `handler`, and also catches those that
 * came ignored, as SIGINT does in a script's background job. SIGHUP stays ignored under nohup.
 */
void interrupts__deliver(interrupt_handler *handler, void *context);
