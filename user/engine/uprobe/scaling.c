/* Estimates a count from bursts. */
#include "engine/uprobe/scaling.h"

#include <glib.h>
#include <math.h>

#include "model/statistics.h"

#define MIN_BURSTS 3
/* What waits in a queue as a burst ends, and what the bursts themselves held up. */
#define EDGE_DOUBT 0.01
/* Seeing no event rules out this many, at 95%. */
#define UNSEEN_EVENTS 3.7
/* Past this many of each kind, the bursts of a run lose half their weight. */
#define BURSTS_REMEMBERED 256

#define TOO_SHORT                                                                                  \
    "it is too hot to probe all the time, and the run was too short for an estimate; run for "     \
    "longer, or use --patch"

/* Events in a nanosecond. */
struct rate {
    double seen, noise;
    double held_up, least_held_up, most_held_up; /* what the probes took from the rate seen */
};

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
    scaling->jump = MAX(scaling->jump, fabs(rate - scaling->latest_rate));
    scaling->highest_rate = MAX(scaling->highest_rate, rate);
    scaling->latest_rate = rate;
}

static unsigned bursts_of(const struct scaling *scaling)
{
    return scaling->series[0].bursts + scaling->series[1].bursts;
}

static double mean_rate(const struct scaling *scaling)
{
    const struct series *plain = &scaling->series[0], *dosed = &scaling->series[1];

    return (plain->total + dosed->total) / (plain->weight_ns + dosed->weight_ns);
}

double scaling__peak(const struct scaling *scaling)
{
    return bursts_of(scaling) && mean_rate(scaling) > 0 ? scaling->highest_rate / mean_rate(scaling)
                                                        : 1;
}

bool scaling__suffices(const struct scaling *scaling)
{
    return MIN(scaling->series[0].bursts, scaling->series[1].bursts) >= MIN_BURSTS;
}

static double variance_of_total(const struct series *series)
{
    return MAX(series->spread * series->bursts / (series->bursts - 1), series->chance);
}

static struct rate rate_of(const struct scaling *scaling, double load)
{
    const struct series *plain = &scaling->series[0], *dosed = &scaling->series[1];
    /* Differences of neighbours have two thirds of the degrees of freedom. */
    double t = statistics__t_95((bursts_of(scaling) - 2) * 2 / 3.0);
    double drop = plain->total / plain->weight_ns - dosed->total / dosed->weight_ns;
    double drop_noise = t * hypot(sqrt(variance_of_total(plain)) / plain->weight_ns,
                                  sqrt(variance_of_total(dosed)) / dosed->weight_ns);
    struct rate rate = {.seen = mean_rate(scaling)};
    double most_drop;

    rate.noise = t * sqrt(variance_of_total(plain) + variance_of_total(dosed)) /
                 (plain->weight_ns + dosed->weight_ns);
    /* At worst, the program does nothing else while a probe runs. */
    load = MIN(load * COST_DOUBT, 0.9);
    most_drop = rate.seen * load / (1 - load);
    /* The rate seen has one and a half doses in it. Two doses lie on a curve, not on a line. */
    rate.held_up = drop > drop_noise ? 1.5 * MIN(drop * (1 + load), most_drop) : 0;
    rate.least_held_up = 1.5 * CLAMP(drop - drop_noise, 0, most_drop / COST_DOUBT);
    rate.most_held_up = 1.5 * CLAMP((MAX(drop, 0) + drop_noise) * (1 + 2 * load), 0, most_drop);
    return rate;
}

/* `event` is what one event in a burst stands for. */
static struct figure events_in(struct rate rate, double time_ns, double event)
{
    double value = rate.seen + rate.held_up, low = rate.seen - rate.noise + rate.least_held_up;
    double high = MAX(rate.seen + hypot(rate.noise, rate.most_held_up), value + rate.noise);

    return figure__estimate(MAX(value, 0) * time_ns, MAX(low * (1 - EDGE_DOUBT), 0) * time_ns,
                            high * (1 + EDGE_DOUBT) * time_ns + UNSEEN_EVENTS * event);
}

struct figure scaling__estimate(const struct scaling *scaling, double time_ns, double load)
{
    struct figure events;

    if (!scaling__suffices(scaling))
        return figure__absent(TOO_SHORT);
    events = events_in(rate_of(scaling, load), time_ns, scaling->event);
    if (events.value > 0 && events.high > (1 + MAX_COUNT_DOUBT) * events.value)
        return figure__absent("it is too hot to probe all the time, and its rate varied too much "
                              "for an estimate; run for longer, or use --patch");
    return events;
}

static struct rate rate_of_slice(const struct scaling *slice, const struct scaling *run,
                                 double load)
{
    double seen = bursts_of(slice) ? mean_rate(slice) : run->latest_rate;
    double bursts = MAX(bursts_of(slice), 1), scale;
    struct rate usual;

    if (!scaling__suffices(run))
        return (struct rate){.seen = seen, .noise = MAX(fabs(seen), run->highest_rate)};
    usual = rate_of(run, load);
    scale = usual.seen > 0 ? MAX(seen, 0) / usual.seen : 0;
    return (struct rate){
        .seen = seen,
        /* With few bursts, the slice's true rate strays about as much as the one seen. */
        .noise = scaling__suffices(slice)
                     ? rate_of(slice, load).noise
                     : MAX(usual.noise * MAX(scale, 1) * sqrt(bursts_of(run) * (bursts + 1)),
                           slice->jump) /
                           bursts,
        .held_up = usual.held_up * scale,
        .least_held_up = usual.least_held_up * scale,
        .most_held_up = usual.most_held_up * scale,
    };
}

struct figure scaling__estimate_slice(const struct scaling *slice, const struct scaling *run,
                                      double time_ns, double load)
{
    struct figure events;
    struct rate rate;

    if (!bursts_of(run))
        return figure__absent(TOO_SHORT);
    rate = rate_of_slice(slice, run, load);
    events = events_in(rate, time_ns, run->event);
    /* It is the last burst's rate, and the program may have stopped since. */
    if (!bursts_of(slice))
        events.low = 0;
    events.bias = EDGE_DOUBT * events.value + time_ns * MAX(rate.most_held_up - rate.held_up,
                                                            rate.held_up - rate.least_held_up);
    events.bias = MIN(events.bias, events.value);
    return events;
}

void scaling__next(struct scaling *slice, struct scaling *run)
{
    *slice = (struct scaling){.latest_rate = run->latest_rate};
    for (struct series *series = run->series; series < run->series + 2; series++) {
        while (series->bursts > BURSTS_REMEMBERED) {
            series->bursts /= 2;
            series->weight_ns /= 2;
            series->total /= 2;
            series->spread /= 2;
            series->chance /= 2;
        }
    }
}
