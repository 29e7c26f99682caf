/* The statistics of a few repeated measurements. */
#pragma once

#include <stddef.h>

/* A typical value, and how well it is known. */
struct center {
    double value;
    double error;   /* the standard error; 0 for a single value */
    double freedom; /* the error's degrees of freedom */
};

struct spread {
    double mean, deviation, min, p95, p99, max;
    /* The mean, of ten values or more without the highest and the lowest fifth. */
    struct center trimmed;
};

/* Sorts `values`, of which there is at least one. */
struct spread statistics__spread(double *values, size_t count);
/* What Student's t exceeds with the probability `tail`, which is below a half. */
double statistics__t_quantile(double tail, double freedom);
/* About that for a tail of 2.5%, from 2 degrees of freedom up. It is far quicker. */
double statistics__t_95(double freedom);
