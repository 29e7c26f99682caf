/* When one stack was sampled: a GArray of struct tick, by number, each number once. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct tick {
    uint32_t number, samples;
};

/* These make the array if it is NULL. */
void ticks__add(GArray **ticks, struct tick tick);
void ticks__absorb(GArray **ticks, const GArray *others);
/* Adds up each pair of ticks, for a tick twice as long. */
void ticks__halve(GArray **ticks);

static inline unsigned ticks__count(const GArray *ticks)
{
    return ticks ? ticks->len : 0;
}
