/* How long single calls took. */
#pragma once

#include "model/figure.h"

/* Buckets cut each doubling from 2^LATENCY_FIRST_BIT ns into equal steps. The first starts at 0. */
#define LATENCY_FIRST_BIT 8
#define LATENCY_STEPS 4
#define LATENCY_BUCKETS 128

/* The wall time of single calls, in nanoseconds. */
struct latency {
    uint64_t calls; /* how many were timed; with 0 the rest is unset */
    struct figure mean, p50, p95, p99;
    uint64_t buckets[LATENCY_BUCKETS];
};
