/* Percentiles and cycles of timed calls. */
#include "engine/uprobe/latency.h"

#include <math.h>

#include "arch/registers.h"
#include "model/measures.h"

#define STEPS (1 << HISTOGRAM_STEP_BITS)
/* Shorter calls get better cycles from samples. */
#define MAX_CYCLES_DOUBT 0.05

void timer__subtract(struct timer *timer, const struct timer *earlier)
{
    timer->calls -= earlier->calls;
    timer->wall_ns -= earlier->wall_ns;
    timer->cpu_ns -= earlier->cpu_ns;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        timer->buckets[i] -= earlier->buckets[i];
}

static double bucket_start(unsigned bucket)
{
    return latency__step_start(bucket, STEPS);
}

/* The bucket of the call with this rank, from 1. */
static unsigned bucket_of_rank(const uint64_t *buckets, double rank)
{
    unsigned bucket = 0;

    for (uint64_t below = buckets[0]; below < rank && bucket + 1 < HISTOGRAM_BUCKETS;)
        below += buckets[++bucket];
    return bucket;
}

static struct figure percentile(const uint64_t *buckets, uint64_t calls, double share,
                                double doubt_ns)
{
    double rank = share * calls, spread = Z_95 * sqrt(rank * (1 - share));
    unsigned low = bucket_of_rank(buckets, MAX(rank - spread, 1));
    unsigned middle = bucket_of_rank(buckets, rank);
    unsigned high = bucket_of_rank(buckets, MIN(rank + spread, calls));

    return figure__estimate((bucket_start(middle) + bucket_start(middle + 1)) / 2,
                            low ? MAX(bucket_start(low) - doubt_ns, 0) : 0,
                            bucket_start(high + 1) + doubt_ns);
}

struct latency latency__read(const struct timer *timers, unsigned cpu_count, double doubt_ns)
{
    uint64_t buckets[HISTOGRAM_BUCKETS] = {0}, calls = 0;
    double mean = 0, squares = 0, error;
    struct latency latency;

    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        mean += timers[cpu].wall_ns;
        for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
            buckets[i] += timers[cpu].buckets[i];
            calls += timers[cpu].buckets[i];
        }
    }
    if (!calls)
        return (struct latency){0};
    mean /= calls;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        squares += buckets[i] * pow(bucket_start(i) - mean, 2);
    error = doubt_ns + Z_95 * sqrt(squares) / calls;
    latency = (struct latency){
        .calls = calls,
        .mean = figure__estimate(mean, MAX(mean - error, 0), mean + error),
        .p50 = percentile(buckets, calls, 0.50, doubt_ns),
        .p95 = percentile(buckets, calls, 0.95, doubt_ns),
        .p99 = percentile(buckets, calls, 0.99, doubt_ns),
    };
    G_STATIC_ASSERT(HISTOGRAM_FIRST_BIT == LATENCY_FIRST_BIT &&
                    HISTOGRAM_BUCKETS / STEPS == LATENCY_BUCKETS / LATENCY_STEPS);
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        latency.buckets[i * LATENCY_STEPS / STEPS] += buckets[i];
    return latency;
}

struct figure latency__longest(const struct timer *timer)
{
    unsigned top = HISTOGRAM_BUCKETS - 1;

    while (top && !timer->buckets[top])
        top--;
    return figure__estimate((bucket_start(top) + bucket_start(top + 1)) / 2,
                            top ? bucket_start(top) : 0, bucket_start(top + 1));
}

static struct figure cycles_of(double cpu_ns, double error_ns)
{
    return figure__scale(figure__estimate(cpu_ns, MAX(cpu_ns - error_ns, 0), cpu_ns + error_ns),
                         arch__cycles_per_ns());
}

void latency__read_cycles(const struct timer *timers, unsigned cpu_count, double doubt_ns,
                          struct operation_profile *out)
{
    double cpu_ns = 0, error_ns = 0;

    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        cpu_ns += timers[cpu].cpu_ns;
        error_ns += timers[cpu].calls * doubt_ns;
    }
    if (cpu_ns == 0 || error_ns > MAX_CYCLES_DOUBT * cpu_ns)
        return;
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        out->cores[cpu].cycles = cycles_of(timers[cpu].cpu_ns, timers[cpu].calls * doubt_ns);
    out->total.cycles = cycles_of(cpu_ns, error_ns);
    out->time_methods = METHOD_UPROBES;
}
