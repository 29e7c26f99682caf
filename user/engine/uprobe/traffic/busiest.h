/*
 * The actors that get the most messages, in bounded memory. When the table is full, its quieter
 * half is dropped. An actor that enters after that may have had as many messages as any of those.
 */
#pragma once

#include "engine/uprobe/traffic/flux.h"

#define BUSIEST_ROOM 8192

struct instance {
    uint64_t address;
    const char *type; /* interned */
    struct flux flux;
    uint64_t doubt; /* the most messages that it may have had before it entered */
};

struct busiest {
    GHashTable *instances; /* a set of struct instance */
    uint64_t doubt;
};

struct busiest *busiest__new(void);
void busiest__free(struct busiest *busiest);

/* The count of that actor, which starts as `none` if it is new. Valid until the next call. */
struct flux *busiest__flux(struct busiest *busiest, uint64_t address, const char *type,
                           const struct flux *none);
/* Its struct instance, the busiest first. */
GPtrArray *busiest__list(const struct busiest *busiest);
/* Drops all but that many. */
void busiest__keep(struct busiest *busiest, unsigned count);
