/* What follows from an operation's counts and cycles. */
#include "model/measures.h"

#include <math.h>

/* How many times its estimate the truth may be. Five samples are enough, and four are not. */
#define MAX_DOUBT 2.4

static bool above_zero(struct figure figure)
{
    return figure.kind != FIGURE_ABSENT && figure.value > 0;
}

bool measures__seen(const struct measures *measures)
{
    return above_zero(measures->count) || above_zero(measures->misses) ||
           above_zero(measures__cycles(measures));
}

bool measures__never_ran(const struct measures *measures)
{
    return !measures__seen(measures) && measures->count.kind == FIGURE_EXACT &&
           measures->misses.kind == FIGURE_EXACT;
}

struct figure measures__cycles(const struct measures *measures)
{
    if (measures->cycles.kind == FIGURE_ESTIMATE &&
        measures->cycles.high >= MAX_DOUBT * measures->cycles.value)
        return figure__absent("too few samples fell in it; run for longer or raise -F");
    return measures->cycles;
}

struct figure measures__average(const struct measures *measures)
{
    if (!figure__known(measures->count))
        return figure__absent(measures->count.why);
    if (measures->count.value <= 0)
        return figure__absent("no completed operation was counted");
    return figure__divide(measures__cycles(measures), measures->count);
}

double latency__step_start(unsigned bucket, unsigned steps)
{
    int doublings = (int)(bucket / steps) + LATENCY_FIRST_BIT;

    return ldexp(1 + (double)(bucket % steps) / steps, doublings);
}

double latency__bucket_start(unsigned bucket)
{
    return bucket ? latency__step_start(bucket, LATENCY_STEPS) : 0;
}

const char *method__name(unsigned method)
{
    switch (method) {
    case METHOD_HOT_COUNTERS:
        return "hot counters";
    case METHOD_UPROBES:
        return "uprobes";
    case METHOD_BURSTS:
        return "bursts";
    case METHOD_SAMPLES:
        return "samples";
    case METHOD_RUNTIME_COUNTERS:
        return "runtime counters";
    default:
        return NULL;
    }
}
