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
#include "target/remote.h"

#define MEMORY_FILE_NAME "aeprof"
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
    int lock; /* held while this aeprof lives; no target gets this opening of the file */
    struct file_id file;
    unsigned cpu_count;
    uint8_t *shared;
    size_t shared_size, file_size;
    /* Each of these has a uint64_t for each row of the first counter, then of the second... */
    GArray *left_out; /* what was counted before a reset or during a pause */
    GArray *held;     /* the counts when the pause or the cut began, or NULL */
    bool held_for_cut;
    bool frozen;
    unsigned counters_used; /* one more than the highest that any variant has had */
    unsigned next_counter;
    uint64_t next_offset;
    GPtrArray *images;
    GArray *blocks; /* struct block, by offset */
};

struct hot_visit {
    struct hot *hot;
    pid_t tid;
    struct remote *remote;
    const GArray *maps; /* as they were before the visit */
    int memory;
    int their_fd; /* the memory file as the process knows it, once it has been given */
    struct stub_setup setup;
};

/* One change to a process's code. */
struct edit {
    uint64_t address;
    GBytes *bytes;
};

/* Makes the edits, which are in order, in the code of a binary that other threads are running. */
bool pages__edit(struct hot_visit *visit, struct binary *binary, uint64_t bias, const GArray *edits,
                 GError **error);
/* Makes the edits in place, `shift` bytes from their addresses. No thread may run that code. */
bool pages__write(const struct hot_visit *visit, const GArray *edits, uint64_t shift,
                  GError **error);
size_t pages__round_up(size_t size);

/* Whether the mapping is of the memory file of any aeprof, this one or another. */
bool hot__is_any_aeprofs(const struct mapping *mapping);
struct image *hot__image(struct hot *hot, const struct plan *plan,
                         struct placement_options options);
bool hot__owns(const struct hot *hot, const struct mapping *mapping);
