/* The rules that bound threads and stacks on a long run. docs/memory.md describes them. */
#pragma once

#include "model/profile.h"

#define FOLDED_FRAME "[folded]"
#define OTHER_THREADS "[other]"

struct stacks_size {
    size_t stacks, threads, frames;
};

struct bounds {
    size_t stacks, frames;
    size_t threads_merged; /* how many threads the last merge left */
};

struct ranked_thread {
    struct thread thread;
    double samples, waited_ns;
};

/* Whether enough threads have come since the last merge to pay for another. */
bool pruning__threads_due(const struct bounds *bounds, struct stacks_size size);
/*
 * Changes each thread into the one that it is to be merged with: those that have exited lose their
 * IDs, but for the busiest. `threads` holds struct ranked_thread, or structs that begin with one.
 */
void pruning__rank_threads(const GList *threads);

/* How a store of stacks is measured and folded. */
struct folder {
    struct stacks_size (*measure)(void *store);
    /* Stacks of up to `severity` samples and waits are to lose that many inner frames. */
    void (*fold)(void *store, size_t severity);
};

/* Past the bounds, folds ever harder until a quarter of the room is free. */
void pruning__fold(struct bounds *bounds, const struct folder *folder, void *store);
