/* Estimates a count from bursts. */
#include "engine/uprobe/scaling.h"

#include <glib.h>
#include <math.h>

#define MIN_BURSTS 3
/* A cold trap costs more than the calibration's warm one, up to this many times. */
#define COST_DOUBT 1.5
/* What waits in a queue as a burst ends, and what the bursts themselves held up. */
#define EDGE_DOUBT 0.01
/* Seeing no event rules out this many, at 95%. */
#define UNSEEN_EVENTS 3.7
/* The CSV has no room for an interval, so a vaguer figure than this is withheld. */
#define MAX_DOUBT 0.25

void scaling__add(struct scaling *scaling, bool dosed, double events, double length_ns,
                  double weight_ns)
{
    struct series *series = &scaling->series[dosed];
    double rate = events / length_ns, step = (rate - series->last_rate) * weight_ns;

    scaling->event = weight_ns / length_ns;
    if (series->bursts++)
        series->spread += step * step / 2;
    series->chance += fabs(events) * scaling->event * scaling->event;
    series->weight_ns += weight_ns;
    series->total += rate * weight_ns;
    series->last_rate = rate;
}

static double variance_of_total(const struct series *series)
{
    return MAX(series->spread * series->bursts / (series->bursts - 1), series->chance);
}

/* Student's quantile. Differences of neighbours have two thirds of the degrees of freedom. */
static double quantile(unsigned bursts)
{
    double freedom = (bursts - 2) * 2 / 3.0;

    return 1.96 + 2.4 / freedom + 3.3 / (freedom * freedom);
}

struct figure scaling__estimate(const struct scaling *scaling, double time_ns, double load)
{
    const struct series *plain = &scaling->series[0], *dosed = &scaling->series[1];
    double weight = plain->weight_ns + dosed->weight_ns,
           t = quantile(plain->bursts + dosed->bursts);
    double rate, pooled, noise, plain_noise, drop, drop_noise, most_drop, value, low, high;

    if (MIN(plain->bursts, dosed->bursts) < MIN_BURSTS)
        return figure__absent("it is too hot to probe all the time, and the run was too short for "
                              "an estimate; run for longer, or use --patch");
    rate = plain->total / plain->weight_ns;
    plain_noise = t * sqrt(variance_of_total(plain)) / plain->weight_ns;
    pooled = (plain->total + dosed->total) / weight;
    noise = t * sqrt(variance_of_total(plain) + variance_of_total(dosed)) / weight;
    drop = rate - dosed->total / dosed->weight_ns;
    drop_noise = hypot(plain_noise, t * sqrt(variance_of_total(dosed)) / dosed->weight_ns);
    /* At worst, the program does nothing else while a probe runs. */
    load = MIN(load * COST_DOUBT, 0.9);
    most_drop = pooled * load / (1 - load);

    /* The pooled rate has one and a half doses in it. Two doses lie on a curve, not on a line. */
    value = pooled + (drop > drop_noise ? 1.5 * MIN(drop * (1 + load), most_drop) : 0);
    low = pooled - noise + 1.5 * CLAMP(drop - drop_noise, 0, most_drop / COST_DOUBT);
    high = pooled +
           hypot(noise, 1.5 * CLAMP((MAX(drop, 0) + drop_noise) * (1 + 2 * load), 0, most_drop));
    high = MAX(high, value + noise);

    low = MAX(low * (1 - EDGE_DOUBT), 0) * time_ns;
    high = high * (1 + EDGE_DOUBT) * time_ns + UNSEEN_EVENTS * scaling->event;
    value = MAX(value, 0) * time_ns;
    if (value > 0 && high > (1 + MAX_DOUBT) * value)
        return figure__absent("it is too hot to probe all the time, and its rate varied too much "
                              "for an estimate; run for longer, or use --patch");
    return figure__estimate(value, low, high);
}
