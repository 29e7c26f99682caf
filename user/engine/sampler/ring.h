/* Reads a BPF ring buffer in place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct ring;

/* `map` has `bytes` of room, and no record is longer than `longest`. Sets errno when it fails. */
struct ring *ring__new(int map, size_t bytes, size_t longest);
void ring__free(struct ring *ring);

/*
 * Hands records to `take` for as long as it returns true. Returns false if it met one that is still
 * being written.
 */
bool ring__read(struct ring *ring, bool (*take)(void *context, const void *record), void *context);
