/* What each actor type and each of its handlers did. Plain data, with texts from profile__text. */
#pragma once

#include <glib.h>

#include "model/latency.h"

struct handler_profile {
    const char *name; /* Actor.Message, or Actor.#3 by its message ID */
    const char *file; /* the handler's source, or NULL where that cannot be trusted */
    unsigned line;
    struct figure steps;
    struct figure cycles; /* in all, callees included, steps inside it left out */
    uint64_t samples;     /* those behind `cycles` */
};

/* The asks that were made of one actor type. Times are wall time in nanoseconds. */
struct ask_profile {
    struct figure count;    /* those begun; an exact 0 if there were none */
    struct figure timeouts; /* those that waited their full time and got no reply */
    struct figure empty;    /* those that returned nothing before their time was up */
    struct figure mean, p50, p95, p99, max; /* of those that ended, timeouts included */
    uint64_t buckets[LATENCY_BUCKETS];      /* of those that were seen to end */
    double timed_out_ns;                    /* spent in the timeouts, in all */
    uint64_t waiting;                       /* still waiting when the run ended */
    double longest_wait_ns;                 /* of those */
};

struct actor_profile {
    const char *name; /* UNKNOWN_ACTOR holds the asks and panics whose type could not be told */
    struct figure steps;
    struct figure cycles; /* in all, callees included, steps inside it left out */
    uint64_t samples;     /* those behind `cycles` */
    struct figure panics;
    struct ask_profile asks;
    GArray *handlers; /* struct handler_profile, the most samples first */
};

#define UNKNOWN_ACTOR "[unknown]"

/* An empty array of struct actor_profile that owns the handlers. */
GArray *actors__new(void);
/* The type of that name, which is added if it is new. Valid until the next one is added. */
struct actor_profile *actors__get(GArray *actors, const char *name);
/* Puts the types, and the handlers of each, in order: the most samples first, then most steps. */
void actors__sort(GArray *actors);
/* Whether any ask of it was seen. */
bool actors__was_asked(const struct actor_profile *actor);
