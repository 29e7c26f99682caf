/* Estimates from bursts, on simulated loads whose true counts are known. */
#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/uprobe/scaling.h"

#define RUNS 400
#define BURSTS 40
#define BURST_NS 1e7
#define SLOT_NS 7e8
#define TRAP_NS 1300.0

struct load {
    double rate;      /* events in a nanosecond, unprobed */
    bool closed_loop; /* the program waits for its probes */
    double drift;     /* the last slot's rate is this much higher than the first's */
};

static double poisson_events(GRand *random, double rate)
{
    double events = 0, time = -log(1 - g_rand_double(random)) / rate;

    while (time < BURST_NS) {
        events++;
        time -= log(1 - g_rand_double(random)) / rate;
    }
    return events;
}

/* Returns the estimate, as a share of the truth. */
static struct figure simulate(GRand *random, struct load load)
{
    struct scaling scaling = {0};
    double truth = 0;

    for (int i = 0; i < BURSTS; i++) {
        double rate = load.rate * (1 + load.drift * i / BURSTS);
        double seen = load.closed_loop ? 1 / (1 / rate + TRAP_NS * (1 + i % 2)) : rate;

        truth += rate * SLOT_NS;
        scaling__add(&scaling, i % 2, poisson_events(random, seen), BURST_NS, SLOT_NS);
    }
    return figure__scale(scaling__estimate(&scaling, BURSTS * SLOT_NS, load.rate * TRAP_NS),
                         1 / truth);
}

static void assert_intervals_hold(struct load load, double tolerance)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    unsigned held = 0, near = 0;

    for (int run = 0; run < RUNS; run++) {
        struct figure share = simulate(random, load);

        assert_int_equal(share.kind, FIGURE_ESTIMATE);
        held += share.low <= 1 && 1 <= share.high;
        near += fabs(share.value - 1) <= tolerance;
    }
    assert_in_range(held, RUNS * 0.93, RUNS);
    assert_in_range(near, RUNS * 0.9, RUNS);
}

static void a_service_with_time_to_spare(G_GNUC_UNUSED void **state)
{
    assert_intervals_hold((struct load){.rate = 5e-5}, 0.03);
}

static void a_program_that_its_probes_slow_by_a_tenth(G_GNUC_UNUSED void **state)
{
    assert_intervals_hold((struct load){.rate = 8e-5, .closed_loop = true}, 0.05);
}

static void a_load_that_doubles(G_GNUC_UNUSED void **state)
{
    assert_intervals_hold((struct load){.rate = 4e-5, .drift = 1}, 0.05);
}

static void too_few_bursts_give_no_figure(G_GNUC_UNUSED void **state)
{
    struct scaling scaling = {0};

    for (int i = 0; i < 4; i++)
        scaling__add(&scaling, i % 2, 500, BURST_NS, SLOT_NS);
    assert_int_equal(scaling__estimate(&scaling, 4 * SLOT_NS, 0.05).kind, FIGURE_ABSENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_service_with_time_to_spare),
        cmocka_unit_test(a_program_that_its_probes_slow_by_a_tenth),
        cmocka_unit_test(a_load_that_doubles),
        cmocka_unit_test(too_few_bursts_give_no_figure),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
