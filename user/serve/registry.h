/* Labelled series of numbers, and Prometheus's text format for them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define REGISTRY_MAX_LABELS 3

enum family_type {
    FAMILY_COUNTER,
    FAMILY_GAUGE,
    FAMILY_HISTOGRAM,
};

struct family {
    const char *name, *help;
    enum family_type type;
    const char *labels[REGISTRY_MAX_LABELS]; /* their names; the unused ones are NULL */
    /* Of a histogram: the first bucket's upper bound, which each of the next doubles. */
    double first_bound;
    unsigned bounds;
};

/* The values of a family's labels. They may be any bytes. */
struct labels {
    const char *values[REGISTRY_MAX_LABELS];
};

#define LABELS(...) ((struct labels){{__VA_ARGS__}})

struct registry;

struct registry *registry__new(void);
void registry__free(struct registry *registry);

/* These three make the series if it is new, and show it. The family must outlive the registry. */
void registry__add(struct registry *registry, const struct family *family, struct labels labels,
                   double amount);
void registry__set(struct registry *registry, const struct family *family, struct labels labels,
                   double value);
/* Counts `times` observations that are at most `value`. registry__add gives their sum. */
void registry__observe(struct registry *registry, const struct family *family, struct labels labels,
                       double value, double times);
/* Leaves a series out of the text, and keeps its value. */
void registry__hide(struct registry *registry, const struct family *family, struct labels labels);
/* Sets every series to 0. */
void registry__zero(struct registry *registry);

GBytes *registry__text(const struct registry *registry);
