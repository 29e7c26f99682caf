/* What samples say of floods, on simulated runs that are known to have one or none. */
#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/uprobe/witness.h"
#include "model/figure.h"

#define RUNS 300
#define CELLS 500
#define CELL_NS (witness__cell_ms(PERIOD_NS) * 1000000ULL)
#define PERIOD_NS 1e6

/* The operation takes `share` of the time, and once `flood_ns` more. Returns the doubt. */
static double run(GRand *random, double share, double flood_ns)
{
    struct witness *witness = witness__new(PERIOD_NS);
    int flooded = g_rand_int_range(random, 1, CELLS);
    double cpu_ns = 0, hidden;

    for (int cell = 0; cell < CELLS; cell++) {
        double own_ns = share * CELL_NS + (cell == flooded ? flood_ns : 0);

        witness__open_cell(witness, cell * CELL_NS, cpu_ns);
        for (uint64_t at = 0; at < CELL_NS; at += (uint64_t)PERIOD_NS)
            if (g_rand_double(random) < own_ns / CELL_NS)
                witness__add_sample(witness, cell * CELL_NS + at, SCENE_OPERATION);
        cpu_ns += own_ns + 0.1 * CELL_NS * g_rand_double_range(random, 0.8, 1.2);
    }
    witness__close_cell(witness, CELLS * CELL_NS, cpu_ns);
    hidden = witness__hidden(witness, 1);
    witness__free(witness);
    return hidden;
}

static int runs_in_doubt(double share, double flood_ns, double doubt)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    int runs = 0;

    for (int i = 0; i < RUNS; i++)
        runs += run(random, share, flood_ns) > doubt;
    return runs;
}

static void an_even_load_is_seldom_doubted(void **state)
{
    (void)state;
    assert_in_range(runs_in_doubt(0.0005, 0, 0), 0, RUNS / 100);
    assert_in_range(runs_in_doubt(0.01, 0, 0), 0, RUNS / 100);
    assert_in_range(runs_in_doubt(0.2, 0, 0), 0, RUNS / 100);
}

static void a_flood_of_ten_samples_withholds_the_count(void **state)
{
    (void)state;
    assert_in_range(runs_in_doubt(0.0005, 10 * PERIOD_NS, MAX_COUNT_DOUBT), RUNS * 99 / 100, RUNS);
    assert_in_range(runs_in_doubt(0.01, 10 * PERIOD_NS, MAX_COUNT_DOUBT), RUNS * 97 / 100, RUNS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_even_load_is_seldom_doubted),
        cmocka_unit_test(a_flood_of_ten_samples_withholds_the_count),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
