/* The timer that interrupts a CPU for each sample: its period, and what an interrupt costs. */
#include "engine/sampler/timer.h"

#include <errno.h>

#include "base/system.h"
#include "engine/perf_event.h"

#define TRIAL_PERIOD_NS 100000
#define TRIAL_TICKS 20

bool timer__check(unsigned frequency, GError **error)
{
    g_autofree char *text = NULL;
    uint64_t limit = TIMER_MAX_FREQUENCY;

    if (g_file_get_contents("/proc/sys/kernel/perf_event_max_sample_rate", &text, NULL, NULL))
        limit = MIN(limit, strtoull(text, NULL, 10));
    if (frequency < 1 || frequency > limit)
        return fail(error, EINVAL,
                    "cannot sample at %u Hz: choose from 1 to %lu Hz, which is what this kernel "
                    "allows (kernel.perf_event_max_sample_rate)",
                    frequency, limit);
    return true;
}

uint64_t timer__period_ns(unsigned frequency)
{
    uint64_t period = NS_PER_SECOND / frequency;

    /* At a round rate, every sample would meet a periodic load at the same point of its cycle. */
    return frequency % 10 == 0 ? period + period / 997 : period;
}

struct perf_event_attr timer__event(uint64_t period_ns)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
    };
}

/* Adds a gap to a list of the longest ones, longest first. */
static void rank(uint64_t longest[TRIAL_TICKS], uint64_t gap)
{
    for (int i = 0; i < TRIAL_TICKS && gap > longest[TRIAL_TICKS - 1]; i++) {
        uint64_t shorter = MIN(longest[i], gap);

        longest[i] = MAX(longest[i], gap);
        gap = shorter;
    }
}

/*
 * Reads the clock in a loop under a fast timer. The longest gaps between readings are the ticks,
 * with the hypervisor's part, which no clock inside the interrupt can see. Their median leaves out
 * the odd preemption.
 */
static double measure_interrupt(void)
{
    struct perf_event_attr event = timer__event(TRIAL_PERIOD_NS);
    AUTO_CLOSE int timer = -1;
    uint64_t longest[TRIAL_TICKS] = {0};
    uint64_t last, spent = 0, readings = 0, shortest = UINT64_MAX, median;

    event.exclude_kernel = 1; /* as a user must */
    timer = perf_event__open(event, 0, -1);
    if (timer < 0)
        return 0;
    for (last = system__now_ns(); spent < TRIAL_TICKS * TRIAL_PERIOD_NS || readings < TRIAL_TICKS;
         readings++) {
        uint64_t now = system__now_ns(), gap = now - last;

        rank(longest, gap);
        shortest = MIN(shortest, gap);
        spent += MIN(gap, TRIAL_PERIOD_NS);
        last = now;
    }
    median = longest[TRIAL_TICKS / 2];
    return median - shortest;
}

double timer__interrupt_ns(void)
{
    static double cost = -1;

    if (cost < 0)
        cost = measure_interrupt();
    return cost;
}
