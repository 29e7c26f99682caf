/* Decides which gauges count an operation, and makes an estimate of their growth. */
#include <math.h>

#include "engine/uprobe/gauges.h"

#define MIN_EVENTS 200
/* A runtime may add to its counter only after a batch, so a burst's ends are blurred. */
#define MAX_NET_ERROR 0.03
#define MAX_GROSS_ERROR 0.15
/* CPUs with no gauge may have this share of the events, all together. */
#define MAX_UNMATCHED 0.01
/* The share of the time that may lie outside the readings, and be filled in at the same rate. */
#define MAX_UNCOVERED 0.25
#define NO_GAUGE (-1)

struct tracking {
    unsigned cpu_count;
    struct cpu_tracking {
        double events;
        double net_error[MAX_GAUGES], gross_error[MAX_GAUGES];
    } cpus[];
};

struct tracking *tracking__new(unsigned cpu_count)
{
    struct tracking *tracking =
        g_malloc0(sizeof(*tracking) + cpu_count * sizeof(tracking->cpus[0]));

    tracking->cpu_count = cpu_count;
    return tracking;
}

void tracking__free(struct tracking *tracking)
{
    g_free(tracking);
}

void tracking__reset(struct tracking *tracking)
{
    memset(tracking->cpus, 0, tracking->cpu_count * sizeof(tracking->cpus[0]));
}

void tracking__observe(struct tracking *tracking, const struct gauge_readings *readings,
                       uint64_t open_ns)
{
    for (unsigned cpu = 0; cpu < tracking->cpu_count; cpu++) {
        const struct gauge_reading *first = &readings[cpu].first, *last = &readings[cpu].last;
        struct cpu_tracking *seen = &tracking->cpus[cpu];
        double events = last->count - first->count;

        if (readings[cpu].open_ns != open_ns || events <= 0)
            continue;
        seen->events += events;
        for (unsigned i = 0; i < MAX_GAUGES; i++) {
            double error = (double)(int64_t)(last->values[i] - first->values[i]) - events;

            seen->net_error[i] += error;
            seen->gross_error[i] += fabs(error);
        }
    }
}

static bool follows(const struct cpu_tracking *seen, int gauge)
{
    return seen->events > 0 && fabs(seen->net_error[gauge]) <= MAX_NET_ERROR * seen->events &&
           seen->gross_error[gauge] <= MAX_GROSS_ERROR * seen->events;
}

/* Of each CPU's gauge, and of how the events are shared out. */
struct match {
    double events, unmatched;
    double error;                /* of the gauges that are used, in events */
    unsigned users[MAX_GAUGES];  /* a thread that changes CPU takes its gauge along */
    uint32_t rivals[MAX_GAUGES]; /* for each that is used, the others that follow as well */
    int gauge;                   /* of the CPU that was asked about */
};

static struct match match_of(const struct tracking *tracking, int asked_cpu)
{
    struct match match = {.gauge = NO_GAUGE};

    for (unsigned cpu = 0; cpu < tracking->cpu_count; cpu++) {
        const struct cpu_tracking *seen = &tracking->cpus[cpu];
        int best = NO_GAUGE;

        /* One that is in use wins, or sent and processed could both be added for one thread. */
        for (int i = 0; i < MAX_GAUGES; i++)
            if (follows(seen, i) &&
                (best == NO_GAUGE || match.users[i] > match.users[best] ||
                 (!match.users[best] && seen->gross_error[i] < seen->gross_error[best])))
                best = i;
        match.events += seen->events;
        if (best == NO_GAUGE) {
            match.unmatched += seen->events;
            continue;
        }
        match.users[best]++;
        for (int i = 0; i < MAX_GAUGES; i++)
            match.rivals[best] |= (uint32_t)(i != best && follows(seen, i)) << i;
        match.error += fabs(seen->net_error[best]);
        if ((int)cpu == asked_cpu)
            match.gauge = best;
    }
    return match;
}

bool tracking__matches(const struct tracking *tracking)
{
    struct match match = match_of(tracking, -1);

    return match.events >= MIN_EVENTS && match.unmatched <= MAX_UNMATCHED * match.events;
}

void gauge_growth__add(struct gauge_growth *growth, const struct gauge_values *from,
                       const struct gauge_values *to)
{
    if (!from->time_ns || to->time_ns <= from->time_ns)
        return;
    growth->time_ns += to->time_ns - from->time_ns;
    /*
     * A gauge may be half of its word, so only the low half is trusted. One that goes back, or
     * leaps, has been reset, and its growth is lost for good.
     */
    for (unsigned i = 0; i < MAX_GAUGES; i++) {
        int32_t step = (uint32_t)(to->values[i] - from->values[i]);

        growth->values[i] +=
            step >= 0 && (uint64_t)step < to->time_ns - from->time_ns ? (double)step : NAN;
    }
}

/* Two gauges that both follow the bursts must also agree between them, or one was a coincidence. */
static bool rivals_agree(const struct match *match, const struct gauge_growth *growth)
{
    for (int used = 0; used < MAX_GAUGES; used++)
        for (int i = 0; i < MAX_GAUGES; i++)
            if (match->rivals[used] >> i & 1 && fabs(growth->values[i] - growth->values[used]) >
                                                    MAX_NET_ERROR * growth->values[used])
                return false;
    return true;
}

/* A gauge that keeps up between bursts, but not during them, shows work that the bursts stop. */
static bool has_hidden_work(const struct tracking *tracking, const struct match *match,
                            const struct gauge_growth *growth)
{
    double counted = 0;

    for (int i = 0; i < MAX_GAUGES; i++)
        counted += match->users[i] ? growth->values[i] : 0;
    for (int i = 0; i < MAX_GAUGES; i++) {
        double between = growth->values[i] / counted, during = match->events;

        for (unsigned cpu = 0; cpu < tracking->cpu_count; cpu++)
            during += tracking->cpus[cpu].net_error[i];
        if (between > MAX_NET_ERROR && during / match->events < between / 2)
            return true;
    }
    return false;
}

/* Whether the operation follows the gauges of the steps, and a second one beside each. */
static bool has_witnesses(const struct match *match, const struct tracking *steps)
{
    struct match theirs;
    uint32_t ours = 0;

    if (!steps || !tracking__matches(steps))
        return false;
    theirs = match_of(steps, -1);
    for (int i = 0; i < MAX_GAUGES; i++) {
        if (match->users[i] && !match->rivals[i])
            return false;
        ours |= match->users[i] ? 1U << i | match->rivals[i] : 0;
    }
    for (int i = 0; i < MAX_GAUGES; i++)
        if (theirs.users[i] && !(ours >> i & 1))
            return false;
    return true;
}

struct figure tracking__estimate(const struct tracking *tracking, const struct gauge_growth *growth,
                                 double time_ns, int cpu, const struct tracking *steps)
{
    double uncovered = fabs(1 - growth->time_ns / time_ns), total = 0, value, doubt;
    struct match match;

    if (!tracking || !tracking__matches(tracking))
        return figure__absent(TOO_HOT);
    match = match_of(tracking, cpu);
    for (int i = 0; i < MAX_GAUGES; i++)
        if (match.users[i])
            total += growth->values[i] * time_ns / growth->time_ns;
    if (uncovered > MAX_UNCOVERED || isnan(total) || !rivals_agree(&match, growth) ||
        has_hidden_work(tracking, &match, growth) ||
        (tracking != steps && !has_witnesses(&match, steps)))
        return figure__absent(TOO_HOT);
    doubt = MAX_UNMATCHED + match.error / match.events + uncovered;
    if (cpu >= 0 && match.gauge == NO_GAUGE)
        return figure__estimate(0, 0, total * MAX_UNMATCHED);
    if (cpu >= 0 && match.users[match.gauge] > 1)
        return figure__absent("its thread moved between CPUs, and only its total is known");
    value = cpu < 0 ? total : growth->values[match.gauge] * time_ns / growth->time_ns;
    return figure__estimate(value, value * (1 - doubt), value * (1 + doubt));
}
