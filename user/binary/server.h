/* Downloads debug files from the servers in DEBUGINFOD_URLS, and gives up on slow ones. */
#pragma once

#include "base/error.h"

/* Starts as zeros. */
struct debug_server {
    gint64 waited_us;
    bool abandoned;
};

/* Returns a descriptor, or -1. Sets the error only when it gives up for the rest of the run. */
int debug_server__fetch(struct debug_server *server, GBytes *id, GError **error);
