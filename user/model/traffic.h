/* Who sends to whom, and where the messages wait: what --actors adds to a profile. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "model/figure.h"

/* The most points in a time series, and the most instances that are listed. */
#define TRAFFIC_MAX_POINTS 256
#define TRAFFIC_MAX_INSTANCES 20

/* The names here are interned with g_intern_string. Times are in nanoseconds. */

struct traffic_edge {
    const char *from, *to; /* actor types; `from` is a thread's name if `from_thread` */
    bool from_thread;      /* the sender was in no step */
    struct figure messages;
    struct figure share;      /* of all messages, 0 to 1; it may be known when the count is not */
    struct figure cross_core; /* the share of this edge that another thread handled, 0 to 1 */
};

struct traffic_type {
    const char *name;
    struct figure in, out;       /* messages sent to it, and by it */
    struct figure backlog, peak; /* sent and not yet handled: at the end, and at most */
    struct figure growth;        /* of the backlog, a second: the slope up to its peak */
    uint64_t waits;              /* how many were timed, from the send to the step */
    struct figure wait_p50, wait_p95, wait_p99;
    /* The highest backlog in each `point_seconds` from the start. None if it is not known. */
    unsigned point_count;
    float points[TRAFFIC_MAX_POINTS];
};

struct traffic_instance {
    const char *type;
    pid_t pid;
    uint64_t address;
    struct figure messages, share; /* that were sent to it */
};

struct traffic {
    const char *why_none; /* nothing was followed, for this reason; or NULL */
    bool sampled;         /* some of it was too hot, and was followed in bursts */
    /* Messages may have been waiting at the start, so backlogs are changes since then. */
    bool relative;
    uint64_t followed; /* the messages that were seen */
    double point_seconds;
    GArray *types;     /* struct traffic_type, by messages in */
    GArray *edges;     /* struct traffic_edge, the busiest first */
    GArray *instances; /* struct traffic_instance, likewise */
};

struct traffic *traffic__new(void);
void traffic__free(struct traffic *traffic);
/* After rows were added up: works out the shares again, and sorts and trims the lists. */
void traffic__settle(struct traffic *traffic);
