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

/* A cold trap costs more than the calibration's warm one, up to this many times. */
#define COST_DOUBT 1.5

struct scaling {
    struct series {
        unsigned bursts;
        double weight_ns;      /* the time that they stand for */
        double total;          /* each burst's rate, times the time that it stands for */
        double spread, chance; /* its variance: as seen between neighbours, and Poisson's least */
        double last_rate;
    } series[2];  /* plain, and dosed */
    double event; /* what one event in the last burst would have added to the total */
    double latest_rate, highest_rate;
    double jump; /* the largest change of rate from one burst to the next */
};

/* `weight_ns` was chosen before the burst, and the burst began at a random moment in that time. */
void scaling__add(struct scaling *scaling, bool dosed, double events, double length_ns,
                  double weight_ns);

/* The events in `time_ns`. `load` is the share of a plain burst's time that the probes took. */
struct figure scaling__estimate(const struct scaling *scaling, double time_ns, double load);
/*
 * The same for one slice of an endless run, which may have had few bursts or none. They give the
 * rate. What the probes do to it, and how much bursts differ, is known from the whole `run`.
 */
struct figure scaling__estimate_slice(const struct scaling *slice, const struct scaling *run,
                                      double time_ns, double load);
/* Whether it has enough bursts to tell how much they differ. */
bool scaling__suffices(const struct scaling *scaling);
/* The highest rate of a burst, over their mean. */
double scaling__peak(const struct scaling *scaling);
/* Empties `slice` for the next one. Old bursts weigh ever less in `run`. */
void scaling__next(struct scaling *slice, struct scaling *run);
