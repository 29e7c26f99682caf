/* The difference of two profiles, which the live view shows. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/interval.h"
#include "model/measures.h"

#define SAMPLE_NS 1000

/* One operation on one core, and one function that has all the samples. */
static struct profile *profile_at(double seconds, struct figure count, uint64_t samples)
{
    struct profile *profile = profile__new(1);
    struct operation_profile *operation = profile__add_operation(profile, "op", "Op", ROLE_STEP);
    struct stack stack = {.samples = samples, .depth = 1, .frames = g_new(uint32_t, 1)};

    profile->seconds = seconds;
    profile->cycles_per_ns = 2;
    profile->sample_period_ns = profile->sample_weight_ns = SAMPLE_NS;
    profile->samples.kept = samples;
    operation->time_methods = METHOD_SAMPLES;
    operation->total.count = count;
    operation->total.cycles = figure__from_events(samples, 2 * SAMPLE_NS);
    operation->cores[0] = operation->total;
    stack.frames[0] = profile__add_frame(profile, &(struct frame){.name = "work"});
    g_array_append_val(profile->stacks, stack);
    g_array_set_size(profile->threads, 1);
    return profile;
}

/* What core 0 did between second 10, with 5,000 samples, and second 12. */
static struct measures between(struct figure early, struct figure late, uint64_t new_samples)
{
    struct profile *first = profile_at(10, early, 5000);
    struct profile *second = profile_at(12, late, 5000 + new_samples);
    struct views *before = views__new(first), *now = views__new(second);
    struct profile *interval = interval__between(before, now);
    struct measures core = ((struct operation_profile *)interval->operations->pdata[0])->cores[0];

    assert_float_equal(interval->seconds, 2, 0);
    assert_int_equal(interval->stacks->len, 1);
    assert_int_equal(g_array_index(interval->stacks, struct stack, 0).samples, new_samples);
    profile__free(interval);
    views__free(now);
    views__free(before);
    profile__free(second);
    profile__free(first);
    return core;
}

static void only_the_new_work_counts(G_GNUC_UNUSED void **state)
{
    struct measures core = between(figure__exact(700), figure__exact(1100), 100);

    assert_int_equal(core.count.kind, FIGURE_EXACT);
    assert_float_equal(core.count.value, 400, 0);
    assert_int_equal(measures__average(&core).kind, FIGURE_ESTIMATE);
    assert_float_equal(measures__average(&core).value, 500, 1e-3);
}

static void a_long_run_does_not_vouch_for_a_thin_interval(G_GNUC_UNUSED void **state)
{
    struct measures core = between(figure__exact(700), figure__exact(1100), 2);

    assert_int_equal(measures__average(&core).kind, FIGURE_ABSENT);
}

static void counts_keep_their_doubt(G_GNUC_UNUSED void **state)
{
    struct figure exact = figure__exact(100), estimate = figure__estimate(300, 250, 350);
    struct figure bound = figure__at_least(200, "why"), absent = figure__absent("why");

    assert_int_equal(between(exact, estimate, 9).count.kind, FIGURE_ESTIMATE);
    assert_int_equal(between(exact, bound, 9).count.kind, FIGURE_LOWER_BOUND);
    assert_int_equal(between(exact, absent, 9).count.kind, FIGURE_ABSENT);
    assert_int_equal(between(absent, estimate, 9).count.kind, FIGURE_ABSENT);
    assert_int_equal(between(bound, estimate, 9).count.kind, FIGURE_ABSENT);
    assert_int_equal(between(estimate, figure__estimate(280, 260, 300), 9).count.kind,
                     FIGURE_ABSENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_new_work_counts),
        cmocka_unit_test(a_long_run_does_not_vouch_for_a_thin_interval),
        cmocka_unit_test(counts_keep_their_doubt),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
