/* What the parts of the census share. */
#pragma once

#include "engine/uprobe/traffic/busiest.h"
#include "engine/uprobe/traffic/census.h"
#include "engine/uprobe/traffic/pile.h"
#include "traffic_types.h"

/* The names here are interned. */
struct edge {
    const char *from, *to;
    bool from_thread;
    bool doubtful; /* the thread may have been in a step that began while the probes were out */
    struct flux flux;
    uint64_t taken, crossed; /* of its messages; and of those, by another thread */
};

struct churn {
    struct flux in, out, taken;
};

/* The actors of one program in one process. */
struct society {
    pid_t pid;
    GArray *requests;    /* struct probe_request */
    GHashTable *places;  /* an address of code -> struct place */
    GHashTable *threads; /* tid -> struct sender */
    GHashTable *queues;  /* an actor's address -> a GQueue of struct message, if it has any */
    bool has_sends;
    const char *hidden; /* why some of its traffic has no probes, or NULL */
};

struct stream {
    struct census *census;
    struct society *society;
    unsigned group;
    bool late;
    struct coverage coverage;
    GHashTable *edges;  /* a set of struct edge */
    GHashTable *churns; /* type -> struct churn */
    struct busiest *busiest;
    double busiest_cost_ns; /* what its probes have cost the thread that hit them most */
};

struct census {
    bool relative, interrupted;
    bool paused;
    bool had_sends; /* a society that has been dropped had send functions */
    const char *refusal;
    struct programs *programs;
    struct ring_buffer *events;
    unsigned timer;
    uint64_t start_ns, stop_ns;
    GPtrArray *societies, *streams;
    GHashTable *living;       /* pid -> struct society */
    GHashTable *by_group;     /* number -> struct stream, of those */
    GHashTable *piles;        /* type -> struct pile */
    GHashTable *unsure_takes; /* a set of types */
    uint64_t waiting;         /* the messages in all queues */
};

struct society *society__new(pid_t pid);
void society__drop_queues(struct society *society, struct census *census);
/* Frees all that only new events need. */
void society__empty(struct society *society, struct census *census);
/* Forgets what the probes have cost its threads. */
void society__next(struct society *society);
void society__free(struct society *society);

struct pile *census__pile(struct census *census, const char *type);
void stream__book(struct stream *stream, const struct traffic_event *event);
