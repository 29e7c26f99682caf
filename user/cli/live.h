/* --live: keeps the view up to date, and turns its keys into requests. */
#pragma once

#include "cli/spool.h"
#include "session/session.h"

enum live_request {
    LIVE_PAUSE,
    LIVE_RESET,
    LIVE_SAVE,
    LIVE_QUIT
};

struct live_options {
    int terminal; /* from terminal__find */
    struct session *session;
    const struct spool *spool; /* NULL without a command */
    void (*on_request)(void *context, enum live_request request);
    void *context;
};

struct live;

/* Takes over the terminal, and shows whatever console__say says. */
struct live *live__new(const struct live_options *options, GError **error);
void live__free(struct live *live);

/* Call these after the session has been paused, resumed or reset. */
void live__set_paused(struct live *live, bool paused);
void live__restart(struct live *live);
