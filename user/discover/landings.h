/* What a binary's tables say about the ways into a function that its own code does not show. */
#pragma once

#include "discover/jumps.h"

struct landings;

/* Cheap: each table is built on first use. */
struct landings *landings__new(struct binary *binary);
void landings__free(struct landings *landings);
struct binary *landings__binary(const struct landings *landings);

/* Appends to `out` (of uint64_t) the addresses in [start, end) that the binary's data points to. */
void landings__pointed_to(struct landings *landings, uint64_t start, uint64_t end, GArray *out);
/* Likewise for the landing pads of exceptions. False if their tables could not be read. */
bool landings__pads(struct landings *landings, uint64_t start, uint64_t end, GArray *out);

/* Appends the struct jump of each jump from other code into the middle of [start, end). */
void landings__jumps(struct landings *landings, uint64_t start, uint64_t end, GArray *out);

/* The length of `name` without its ".cold" or ".cold.N" ending; 0 if it has no such ending. */
size_t landings__cold_stem(const char *name);
/*
 * The functions called `name`, and the cold pieces named after it, as struct symbol pointers.
 * NULL if there is no such piece. Static functions of several files may share the name.
 */
const GPtrArray *landings__family(struct landings *landings, const char *name);
