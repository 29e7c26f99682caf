/* The rate of the time-stamp counter. */
#include <glib.h>
#include <x86intrin.h>

#include "arch/registers.h"
#include "base/system.h"

/* A reading is good to some 20 ns, so this gives the rate to about one part in 50,000. */
#define BASELINE_NS NS_PER_MS
#define ATTEMPTS 8

struct reading {
    uint64_t cycles, ns;
};

/* Reads both clocks at once. The quickest attempt is one that no interrupt came into. */
static struct reading read_clocks(void)
{
    struct reading best = {0};
    uint64_t narrowest = UINT64_MAX;

    for (int i = 0; i < ATTEMPTS; i++) {
        uint64_t before = __rdtsc();
        uint64_t ns = system__now_ns();
        uint64_t width = __rdtsc() - before;

        if (width < narrowest) {
            narrowest = width;
            best = (struct reading){before + width / 2, ns};
        }
    }
    return best;
}

double arch__cycles_per_ns(void)
{
    static gsize measured;
    static double rate;

    if (g_once_init_enter(&measured)) {
        struct reading first = read_clocks(), last;

        do
            last = read_clocks();
        while (last.ns - first.ns < BASELINE_NS);
        rate = (double)(last.cycles - first.cycles) / (double)(last.ns - first.ns);
        g_once_init_leave(&measured, 1);
    }
    return rate;
}
