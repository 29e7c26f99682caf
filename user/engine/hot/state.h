/*
 * What the files of the hot-counter engine share.
 *
 * One memory file serves all patched processes. Its start is mapped shared: the doorbell, then the
 * rows of counters. Each block of stubs is a private mapping of a later part, whose offset tells a
 * sample which block it is in.
 */
#pragma once

#include "doorbell_layout.h"
#include "engine/hot/assembly.h"
#include "engine/hot/hot.h"

#define COUNTER_ROW_SIZE (1UL << COUNTER_ROW_SHIFT)
#define COUNTERS_PER_ROW (COUNTER_ROW_SIZE / sizeof(uint64_t))
#define FIRST_ROW_OFFSET (DOORBELL_SIZE + COUNTER_SPARE_ROWS * COUNTER_ROW_SIZE)

/* A binary with one choice of patches. */
struct image {
    const struct plan *plan;
    struct placement_options options;
    struct placement *placement;
    /* Indexed by whether rseq is used: a locked add and a plain one cannot share a counter. */
    struct variant {
        struct assembly *layout; /* NULL until it is first installed */
        unsigned first_counter;
    } variants[2];
};

/* A variant at one distance from its binary. */
struct block {
    const struct image *image;
    const struct variant *variant;
    uint64_t distance; /* its address, less the binary's bias */
    uint64_t offset;   /* in the memory file */
};

struct hot {
    int fd;
    struct file_id file;
    unsigned cpu_count;
    uint8_t *shared;
    size_t shared_size;
    uint64_t *frozen; /* a copy of the used part of each row, the spare ones first */
    unsigned counters_used;
    uint64_t next_offset;
    GPtrArray *images;
    GArray *blocks; /* struct block, by offset */
};

struct image *hot__image(struct hot *hot, const struct plan *plan,
                         struct placement_options options);
bool hot__owns(const struct hot *hot, const struct mapping *mapping);
