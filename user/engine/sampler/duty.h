/* Decides how much of the time a hook may be in, so that it keeps to a share of any one CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct duty {
    double allowance; /* the share */
    double credit_ns; /* what has been saved, or overspent */
    double load;      /* the share that the hook takes while it is in */
    bool rationed;    /* it may be in only for turns */
};

/* One cycle. The hook is in for `length_ns` of it, from `offset_ns` on. */
struct turn {
    uint64_t cycle_ns, offset_ns, length_ns;
};

struct duty duty__new(double allowance);
/* In the last `elapsed_ns` the hook was in for `hooked_ns`, and cost the busiest CPU `cost_ns`. */
void duty__book(struct duty *duty, uint64_t elapsed_ns, uint64_t hooked_ns, double cost_ns);
/* `upkeep_ns` is the CPU time that a turn takes aeprof, and `chance` is uniform in 0..1. */
struct turn duty__next_turn(const struct duty *duty, uint64_t upkeep_ns, double chance);
