/* Learning that a process has exited, with no risk that its PID has been reused. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct exit_watch;

/* `on_exit` is called once, from GLib's default main context, and may free the watch. */
struct exit_watch *exit_watch__new(pid_t pid, void (*on_exit)(void *context, pid_t pid),
                                   void *context, GError **error);
void exit_watch__free(struct exit_watch *watch);
