/*
 * Estimates a count from bursts of probes at random times.
 *
 * Probes may slow the program, and then a burst sees too low a rate. Every second burst is dosed:
 * each hit costs twice as much. If the rate is the same in both kinds, the program has time to
 * spare and the rate stands. If not, the line through the two leads back to the rate with no
 * probes.
 */
#pragma once

#include "model/figure.h"

struct scaling {
    struct series {
        unsigned bursts;
        double weight_ns;      /* the time that they stand for */
        double total;          /* each burst's rate, times the time that it stands for */
        double spread, chance; /* its variance: as seen between neighbours, and Poisson's least */
        double last_rate;
    } series[2];  /* plain, and dosed */
    double event; /* what one event in the last burst would have added to the total */
};

/* `weight_ns` was chosen before the burst, and the burst began at a random moment in that time. */
void scaling__add(struct scaling *scaling, bool dosed, double events, double length_ns,
                  double weight_ns);

/* The events in `time_ns`. `load` is the share of a plain burst's time that the probes took. */
struct figure scaling__estimate(const struct scaling *scaling, double time_ns, double load);
