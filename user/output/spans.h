/* The timeline as stretches of time that a flame chart can draw. */
#pragma once

#include "output/shading.h"

struct span {
    uint32_t thread, stack, samples;
    double start_ns,
        end_ns; /* one that follows another without a pause starts exactly at its end */
};

/* The length of a slice: whole ticks, so that the run has at most about `most` slices. */
double spans__slice_ns(const struct profile *profile, unsigned most);
/*
 * An array of struct span, by thread and then by time. Within a slice the true order is not known,
 * and equal callers are put side by side. `shades` is from shading__of.
 */
GArray *spans__of(const struct profile *profile, const GArray *shades, double slice_ns);
