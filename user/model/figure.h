/* A number together with how far it can be trusted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NOT_TIME "the samples count events, not time; leave out --event"

/* The normal quantile of a two-sided 95% interval. */
#define Z_95 1.959964
/* The CSV has no room for an interval, so a count that may be this much higher is withheld. */
#define MAX_COUNT_DOUBT 0.25

/* From best to worst. A zeroed figure is an exact 0. */
enum figure_kind {
    FIGURE_EXACT,
    FIGURE_ESTIMATE,    /* within low..high, at 95% */
    FIGURE_LOWER_BOUND, /* the truth is at least `value` */
    FIGURE_ABSENT,
};

struct figure {
    enum figure_kind kind;
    double value, low, high;
    const char *why; /* for a lower bound or an absent figure; interned with g_intern_string */
    /* Of an estimate in a slice: how far it may be off in the same way as the other slices. */
    double bias;
};

struct figure figure__exact(double value);
struct figure figure__estimate(double value, double low, double high);
/* These two copy `why`. */
struct figure figure__at_least(double value, const char *why);
struct figure figure__absent(const char *why);
/* `events` random events, each of which stands for `weight`, with the Poisson interval. */
struct figure figure__from_events(uint64_t events, double weight);
/* A sum that cannot be negative, with the normal interval. Exact if `variance` is 0. */
struct figure figure__from_variance(double value, double variance);
/* The share that `part` of `whole` random events stand for, with Wilson's interval. */
struct figure figure__share(uint64_t part, uint64_t whole);

/* Whether it is exact or an estimate. */
bool figure__known(struct figure figure);
/* The least that the truth can be. */
double figure__least(struct figure figure);

/*
 * The sum of figures that are independent but for their bias. With an absent part, the rest is a
 * lower bound if above 0.
 */
struct figure figure__add(struct figure a, struct figure b);
/* `factor` is not negative. */
struct figure figure__scale(struct figure figure, double factor);
/* Absent unless both are known and the divisor is above 0. */
struct figure figure__divide(struct figure dividend, struct figure divisor);
