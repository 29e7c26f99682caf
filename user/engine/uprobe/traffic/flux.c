/* Turns the messages that were seen into counts and shares. */
#include "engine/uprobe/traffic/flux.h"

#include <math.h>

#include "model/statistics.h"

#define MIN_BURSTS 3

#define SATURATED                                                                                  \
    "its traffic is so hot that probes slow it, so only the shares of a sample are known"

void flux__add(struct flux *flux, bool in_burst)
{
    flux->steady += !in_burst;
    flux->in_burst += in_burst;
}

void flux__end_burst(struct flux *flux, const struct coverage *coverage, const struct burst *burst)
{
    double count = flux->in_burst;

    flux->sampled += count;
    flux->squares += count * count;
    flux->products += count * coverage->all.in_burst;
    if (!burst->saturated)
        scaling__add(&flux->scaling, burst->dosed, count, burst->length_ns, burst->weight_ns);
    flux->in_burst = 0;
}

void coverage__end_burst(struct coverage *coverage, const struct burst *burst)
{
    coverage->bursts += coverage->all.in_burst > 0;
    flux__end_burst(&coverage->none, coverage, burst);
    flux__end_burst(&coverage->all, coverage, burst);
    if (!burst->dosed && !burst->saturated) {
        coverage->load_ns += burst->cost_ns;
        coverage->plain_ns += burst->length_ns;
    }
}

bool flux__next(struct flux *flux)
{
    *flux = (struct flux){.in_burst = flux->in_burst};
    return !flux->in_burst;
}

bool coverage__is_whole(const struct coverage *coverage)
{
    return coverage->unseen.time_ns == 0 && !coverage->unseen.missed && !coverage->unseen.blind;
}

uint64_t flux__seen(const struct flux *flux)
{
    return flux->steady + flux->in_burst + (uint64_t)flux->sampled;
}

struct figure flux__count(const struct flux *flux, const struct coverage *coverage)
{
    const struct unseen *unseen = &coverage->unseen;
    const char *why = unseen->saturated ? SATURATED : unseen->blind ?: unseen->missed;
    struct figure rest;

    if (coverage__is_whole(coverage))
        return figure__exact(flux->steady);
    if (why)
        return figure__at_least(flux__seen(flux), why);
    rest = scaling__estimate(&flux->scaling, unseen->time_ns,
                             coverage->load_ns / MAX(coverage->plain_ns, 1));
    if (!figure__known(rest))
        return figure__at_least(flux__seen(flux), "its traffic is too hot to follow all the time, "
                                                  "and too brief or uneven for an estimate; run "
                                                  "for longer, or use --exact");
    rest.high += rest.value * unseen->hidden;
    return figure__add(figure__exact(flux->steady), rest);
}

/* The messages of one burst are alike, so the interval comes from how the bursts differ. */
static struct figure share_of_bursts(const struct flux *flux, const struct coverage *coverage)
{
    const struct flux *all = &coverage->all;
    struct figure least = figure__share(flux->sampled, all->sampled);
    double share = flux->sampled / all->sampled, freedom = coverage->bursts - 1;
    double squares = flux->squares - 2 * share * flux->products + share * share * all->squares;
    double error = statistics__t_95(freedom) * sqrt(MAX(squares, 0) * coverage->bursts / freedom) /
                   all->sampled;

    return figure__estimate(share, CLAMP(share - error, 0, least.low),
                            CLAMP(share + error, least.high, 1));
}

struct figure flux__share(const struct flux *flux, const struct coverage *coverage)
{
    struct figure count = flux__count(flux, coverage), all = flux__count(&coverage->all, coverage);

    if (coverage__is_whole(coverage))
        return figure__divide(count, all);
    if (coverage->bursts < MIN_BURSTS || coverage->unseen.blind)
        return figure__absent(coverage->unseen.blind
                                  ?: "too little of its traffic was sampled; raise --budget, or "
                                     "run for longer");
    count = share_of_bursts(flux, coverage);
    if (!figure__known(all) || all.value <= 0)
        return count;
    /* The bursts stand only for the time in which the probes were out. */
    count = figure__scale(count, MAX(1 - coverage->all.steady / all.value, 0));
    return figure__add(count, figure__exact(flux->steady / all.value));
}
