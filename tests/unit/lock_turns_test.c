/* The scheduler hook's turns, on simulated machines whose load and lock waits are known. */
#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/system.h"
#include "engine/sampler/duty.h"
#include "engine/sampler/lock_windows.h"

#define ALLOWANCE 0.003
#define CHECK_NS (50 * NS_PER_MS)
#define UPKEEP_NS 500000
#define LATENESS_NS (2 * NS_PER_MS)
#define RUNS 300

/* Returns the share of `seconds` that the hook cost. */
static double run_hook(struct duty *duty, double load, double seconds)
{
    double cost_ns = 0, now_ns = 0;

    while (now_ns < seconds * NS_PER_SECOND) {
        struct turn turn = duty__next_turn(duty, UPKEEP_NS, 0.5);
        uint64_t elapsed_ns = duty->rationed ? turn.cycle_ns : CHECK_NS;
        uint64_t hooked_ns = duty->rationed ? turn.length_ns + LATENESS_NS : CHECK_NS;

        assert_true(turn.offset_ns + turn.length_ns <= turn.cycle_ns);
        duty__book(duty, elapsed_ns, hooked_ns, hooked_ns * load);
        cost_ns += hooked_ns * load;
        now_ns += elapsed_ns;
    }
    return cost_ns / now_ns;
}

static void a_cheap_hook_stays_in(G_GNUC_UNUSED void **state)
{
    struct duty duty = duty__new(ALLOWANCE);

    assert_float_equal(run_hook(&duty, ALLOWANCE * 0.9, 60), ALLOWANCE * 0.9, 1e-6);
}

static void a_dear_hook_keeps_to_its_allowance_and_comes_back(G_GNUC_UNUSED void **state)
{
    static const double loads[] = {0.004, 0.02, 0.07, 0.4};

    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++) {
        struct duty duty = duty__new(ALLOWANCE);

        assert_float_equal(run_hook(&duty, loads[i], 600), ALLOWANCE, ALLOWANCE / 10);
        run_hook(&duty, 0, 15);
        assert_false(duty.rationed);
    }
}

/* One thread waits, for 0.9 ms of each millisecond, in the episodes. Sets the true time. */
static struct waited watch_episodes(GRand *random, double *truth_ns)
{
    const struct duty duty = {.allowance = ALLOWANCE, .load = 0.06, .rationed = true};
    struct lock_windows *windows = lock_windows__new();
    struct waited sum = {0};
    bool contended = false;

    *truth_ns = 0;
    for (uint64_t start_ns = 0; start_ns < 20 * NS_PER_SECOND;) {
        struct turn turn = duty__next_turn(&duty, 0, g_rand_double(random));
        uint64_t from_ms = turn.offset_ns / NS_PER_MS, length_ms = turn.length_ns / NS_PER_MS;

        lock_windows__open(windows, start_ns, (double)turn.cycle_ns / (length_ms * NS_PER_MS));
        for (uint64_t ms = 0; ms < turn.cycle_ns / NS_PER_MS; ms++) {
            struct sample_record record = {.time_ns = start_ns + (ms + 1) * NS_PER_MS};
            struct waited waited = {.ns = 0.9 * NS_PER_MS, .count = 1};

            contended ^= g_rand_double(random) < (contended ? 0.05 : 0.01);
            *truth_ns += contended * waited.ns;
            if (!contended || ms < from_ms || ms >= from_ms + length_ms)
                continue;
            g_free(lock_windows__weigh(windows, &record, false, &waited));
            waited__add(&sum, waited);
        }
        start_ns += turn.cycle_ns;
        lock_windows__prune(windows, start_ns);
    }
    lock_windows__free(windows);
    return sum;
}

static void waits_in_episodes_are_estimated_without_bias(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double ratios = 0;
    int covered = 0;

    for (int run = 0; run < RUNS; run++) {
        double truth_ns;
        struct waited waited = watch_episodes(random, &truth_ns);

        ratios += waited.ns / truth_ns;
        covered += fabs(waited.ns - truth_ns) <= 1.96 * sqrt(waited.variance);
    }
    assert_float_equal(ratios / RUNS, 1, 0.03);
    assert_in_range(covered, RUNS * 0.93, RUNS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cheap_hook_stays_in),
        cmocka_unit_test(a_dear_hook_keeps_to_its_allowance_and_comes_back),
        cmocka_unit_test(waits_in_episodes_are_estimated_without_bias),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
