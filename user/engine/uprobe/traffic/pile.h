/* The messages that wait for one actor type: how many over time, and for how long. */
#pragma once

#include "model/traffic.h"
#include "probe_types.h"

/* Times count from the start of the census. A zeroed pile is empty. */
struct pile {
    int64_t height, peak;
    int64_t floor; /* the lowest height so far, last seen at: */
    uint64_t floor_ns;
    uint64_t climb_ns; /* from the floor to the peak */
    int64_t climb;
    bool unmatched;     /* a step has taken a message whose send was not seen */
    bool overflowed;    /* too many waited to remember when each was sent */
    unsigned doublings; /* of the time that a point stands for */
    unsigned last_point;
    float points[TRAFFIC_MAX_POINTS];
    struct timer waits;
};

void pile__change(struct pile *pile, int change, uint64_t time_ns);
/* Starts a new series from the present height. */
void pile__next(struct pile *pile);
void pile__add_wait(struct pile *pile, uint64_t wait_ns);

/* What a point stands for in a series that ends at `end_ns`. */
uint64_t pile__point_ns(uint64_t end_ns);
void pile__read_backlog(const struct pile *pile, uint64_t end_ns, struct traffic_type *out);
/* `trap_ns` is what one probe costs. */
void pile__read_waits(const struct pile *pile, double trap_ns, struct traffic_type *out);
