/* Figures, and the views that are derived from a profile. */
#include <math.h>

#include "profile_fixture.h"

static void assert_figure(struct figure figure, enum figure_kind kind, double value)
{
    assert_int_equal(figure.kind, kind);
    assert_true(fabs(figure.value - value) <= 1e-9 * value);
}

static void sums_are_as_weak_as_their_weakest_part(void **state G_GNUC_UNUSED)
{
    struct figure guess = figure__estimate(10, 7, 13), none = figure__absent("why");

    assert_figure(figure__add(figure__exact(2), figure__exact(3)), FIGURE_EXACT, 5);
    assert_true(figure__add(guess, figure__estimate(10, 6, 14)).high == 25);
    assert_figure(figure__add(guess, figure__at_least(5, "why")), FIGURE_LOWER_BOUND, 12);
    assert_figure(figure__add(none, figure__exact(3)), FIGURE_LOWER_BOUND, 3);
    assert_figure(figure__add(figure__exact(0), none), FIGURE_ABSENT, 0);
    assert_string_equal(figure__divide(guess, figure__at_least(5, "gap")).why, "gap");
    assert_figure(figure__divide(guess, figure__exact(0)), FIGURE_ABSENT, 0);
}

/* Against the exact intervals of statistical tables. */
static void intervals_match_the_tables(void **state G_GNUC_UNUSED)
{
    assert_float_equal(figure__from_events(0, 1).high, 3.689, 0.03);
    assert_float_equal(figure__from_events(10, 1).low, 4.795, 0.02);
    assert_float_equal(figure__from_events(10, 1).high, 18.39, 0.02);
    assert_float_equal(figure__from_events(100, 2).low, 2 * 81.36, 0.02);
    assert_float_equal(figure__share(50, 100).low, 0.4038, 0.0001);
}

static unsigned poisson(GRand *random, double mean)
{
    unsigned events = 0;

    while ((mean += log(1 - g_rand_double(random))) > 0)
        events++;
    return events;
}

static void the_interval_of_a_quotient_covers_the_truth(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned covered = 0;

    for (int i = 0; i < 2000; i++) {
        struct figure dividend = figure__from_events(poisson(random, 120), 1);
        struct figure ratio = figure__divide(dividend, figure__from_events(poisson(random, 40), 1));

        covered += ratio.low <= 3 && ratio.high >= 3;
    }
    assert_in_range(covered, 1880, 1980);
}

static void messages_are_sends_and_batches(void **state G_GNUC_UNUSED)
{
    struct profile *profile = new_profile();
    struct summary summary;

    add_operation(profile, "mailbox_send", ROLE_MESSAGE, figure__exact(60), figure__exact(3000));
    add_operation(profile, "batch_send", ROLE_MESSAGE, figure__exact(40), figure__exact(1000));
    add_operation(profile, "idle", ROLE_MESSAGE, figure__exact(0), figure__absent("not timed"));
    add_operation(profile, "any", ROLE_ANY_SEND, figure__exact(7), figure__exact(7));
    summary = summary__of(profile);
    assert_false(summary.from_sends);
    assert_figure(summary.messages, FIGURE_EXACT, 100);
    assert_figure(summary.cycles_per_message, FIGURE_EXACT, 40);
    assert_figure(summary.throughput, FIGURE_EXACT, 50e6);
    assert_figure(summary.observed_rate, FIGURE_EXACT, 50);

    /* One sample is too few for an average of its own, but it is pooled with the rest. */
    add_operation(profile, "rare", ROLE_MESSAGE, figure__exact(1), figure__from_events(1, 40));
    assert_true(summary__of(profile).cycles_per_message.value == 40);
    add_operation(profile, "common", ROLE_MESSAGE, figure__exact(9), figure__absent("not timed"));
    assert_figure(summary__of(profile).cycles_per_message, FIGURE_ABSENT, 0);
    profile__free(profile);
}

static void batches_alone_are_not_all_messages(void **state G_GNUC_UNUSED)
{
    struct profile *profile = new_profile();
    struct missing missing = {"mailbox_send", "inlined"};

    g_array_append_val(profile->missing, missing);
    assert_figure(summary__of(profile).messages, FIGURE_ABSENT, 0);
    add_operation(profile, "batch_send", ROLE_MESSAGE, figure__exact(40), figure__exact(1000));
    assert_figure(summary__of(profile).messages, FIGURE_LOWER_BOUND, 40);
    assert_figure(summary__of(profile).cycles_per_message, FIGURE_ABSENT, 0);
    add_operation(profile, "any", ROLE_ANY_SEND, figure__exact(70), figure__exact(700));
    assert_true(summary__of(profile).from_sends);
    assert_figure(summary__of(profile).cycles_per_message, FIGURE_EXACT, 10);
    profile__free(profile);
}

static void recursion_is_counted_once(void **state G_GNUC_UNUSED)
{
    struct profile *profile = new_profile();
    uint32_t thread = add_thread(profile, "app");
    const struct function_profile *rows;
    GArray *functions;

    add_stack(profile, thread, "main walk walk walk", 6);
    add_stack(profile, thread, "main walk walk leaf", 3);
    add_stack(profile, thread, "main", 1);
    add_operation(profile, "walk", ROLE_FUNCTION, figure__exact(9), figure__exact(18e6));
    add_operation(profile, "sleeper", ROLE_FUNCTION, figure__exact(2), figure__absent("none"));
    functions = functions__of(profile);
    rows = (const struct function_profile *)functions->data;
    assert_int_equal(functions->len, 4);
    assert_string_equal(rows[0].name, "walk");
    assert_figure(rows[0].self_share, FIGURE_ESTIMATE, 0.6);
    assert_figure(rows[0].total_ns, FIGURE_ESTIMATE, 9e6);
    assert_figure(rows[0].ns_per_call, FIGURE_EXACT, 1e6);
    assert_int_equal(rows[2].total_samples, 10);
    assert_figure(rows[3].calls, FIGURE_EXACT, 2);
    assert_figure(rows[3].total_ns, FIGURE_ABSENT, 0);
    g_array_unref(functions);
    profile__free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_are_as_weak_as_their_weakest_part),
        cmocka_unit_test(intervals_match_the_tables),
        cmocka_unit_test(the_interval_of_a_quotient_covers_the_truth),
        cmocka_unit_test(messages_are_sends_and_batches),
        cmocka_unit_test(batches_alone_are_not_all_messages),
        cmocka_unit_test(recursion_is_counted_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
