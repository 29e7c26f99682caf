/* Cuts one endless session into slices, and adds each to the metrics, the history and windows. */
#pragma once

#include "serve/metrics.h"
#include "session/session.h"

enum errand_kind {
    ERRAND_FRESHEN, /* bring the metrics up to now; it gives no profile */
    ERRAND_SO_FAR,  /* everything since the start or the last reset */
    ERRAND_WINDOW,  /* the next `seconds` */
};

struct errand {
    enum errand_kind kind;
    unsigned seconds;
    /* Takes the profile. It is never called from within agent__order. */
    void (*done)(void *context, struct profile *profile, int64_t start_unix_ns);
    void *context;
};

struct agent;

/* It borrows both. */
struct agent *agent__new(struct session *session, struct metrics *metrics);
/* Errands that are still open get what there is. */
void agent__free(struct agent *agent);

void agent__order(struct agent *agent, struct errand errand);
/* Drops the open errand with that context. */
void agent__cancel(struct agent *agent, const void *context);

void agent__pause(struct agent *agent, bool paused);
bool agent__paused(const struct agent *agent);
/* Forgets the history, and sets the metrics to 0. Open windows keep what they have. */
void agent__reset(struct agent *agent);
/* The metrics as of the last slice, in Prometheus's text format. */
GBytes *agent__metrics(const struct agent *agent);
