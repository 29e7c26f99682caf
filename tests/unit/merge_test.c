/* Merging runs that differ in cores, clocks and sampling; and the timeline's bound. */
#include <math.h>

#include "engine/sampler/stacks.h"
#include "model/merge.h"
#include "profile_fixture.h"

static void free_profile(gpointer profile)
{
    profile__free(profile);
}

/* Frees both. */
static struct profile *merge(struct profile *a, struct profile *b, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(free_profile);

    g_ptr_array_add(runs, a);
    g_ptr_array_add(runs, b);
    return merge__profiles(runs, error);
}

static void counts_add_up_and_cycles_keep_their_time(G_GNUC_UNUSED void **state)
{
    struct profile *a = new_profile(), *b = new_profile(), *merged;
    const struct operation_profile *send, *idle, *lone;

    b->core_count = 4;
    b->cycles_per_ns = 4;
    add_operation(a, "send", ROLE_MESSAGE, figure__exact(10), figure__exact(200));
    add_operation(a, "idle", ROLE_QUEUE, figure__exact(0), figure__absent("not timed"));
    add_operation(b, "idle", ROLE_QUEUE, figure__exact(1), figure__exact(8));
    add_operation(b, "send", ROLE_MESSAGE, figure__exact(30), figure__exact(1200))->cores[3].count =
        figure__exact(5);
    add_operation(b, "lone", ROLE_FUNCTION, figure__exact(7), figure__exact(70));
    merged = merge(a, b, NULL);
    send = merged->operations->pdata[0];
    idle = merged->operations->pdata[1];
    lone = merged->operations->pdata[2];
    assert_true(merged->seconds == 4 && merged->core_count == 4 && merged->cycles_per_ns == 2);
    assert_true(send->total.count.kind == FIGURE_EXACT && send->total.count.value == 40);
    assert_true(send->cores[1].count.value == 40 && send->cores[3].count.value == 5);
    /* 100 ns and 300 ns, at 2 GHz. */
    assert_true(send->total.cycles.value == 800);
    assert_true(idle->total.cycles.kind == FIGURE_EXACT && idle->total.cycles.value == 4);
    assert_true(lone->total.count.kind == FIGURE_LOWER_BOUND && lone->total.count.value == 7);
    profile__free(merged);
}

static struct profile *timed(uint64_t calls, double ns)
{
    struct profile *profile = new_profile();
    struct figure each = figure__exact(ns);

    add_operation(profile, "f", ROLE_FUNCTION, figure__exact(calls), figure__exact(1))->latency =
        (struct latency){.calls = calls, .mean = each, .p50 = each, .p95 = each, .p99 = each};
    return profile;
}

static void a_percentile_holds_the_truth_of_the_pooled_calls(G_GNUC_UNUSED void **state)
{
    struct profile *merged = merge(timed(90, 1000), timed(10, 9000), NULL);
    const struct latency *latency =
        &((struct operation_profile *)merged->operations->pdata[0])->latency;

    assert_int_equal(latency->calls, 100);
    assert_true(fabs(latency->mean.value - 1800) < 1e-6);
    assert_true(latency->p50.kind == FIGURE_ESTIMATE && latency->p50.low <= 1000);
    assert_true(latency->p99.kind == FIGURE_ESTIMATE && latency->p99.high >= 9000);
    profile__free(merged);
}

/* One sample in each of so many ticks. */
static struct profile *sampled(const char *names, uint32_t samples, double weight_ns)
{
    struct profile *profile = new_profile();

    profile->sample_weight_ns = profile->tick_ns = weight_ns;
    profile->samples.kept = samples;
    add_stack(profile, add_thread(profile, "main"), names, samples);
    for (uint32_t tick = 0; tick < samples; tick++)
        g_array_append_vals(profile->timeline, &(struct moment){tick, 0, 1}, 1);
    return profile;
}

static void each_function_keeps_its_time_at_any_frequency(G_GNUC_UNUSED void **state)
{
    struct profile *merged =
        merge(sampled("main fine", 2000, 1e6), sampled("main coarse", 100, 1e7), NULL);
    g_autoptr(GArray) functions = functions__of(merged);
    const struct function_profile *rows = (struct function_profile *)functions->data;
    uint32_t in_timeline[2] = {0};

    assert_string_equal(rows[0].name, "fine");
    assert_true(rows[0].self_ns.value == 2e9 && rows[1].self_ns.value == 1e9);
    assert_true(rows[2].total_ns.value == 3e9 && merged->samples.kept == 300);
    for (unsigned i = 0; i < merged->timeline->len; i++) {
        const struct moment *moment = &g_array_index(merged->timeline, struct moment, i);

        in_timeline[moment->stack] += moment->samples;
        assert_int_equal(moment->tick * merged->tick_ns >= 2e9, moment->stack);
    }
    assert_true(in_timeline[0] == 200 && in_timeline[1] == 100);
    profile__free(merged);
}

static void events_and_time_are_not_merged(G_GNUC_UNUSED void **state)
{
    struct profile *faults = new_profile();
    g_autoptr(GError) error = NULL;

    faults->event = (struct sampled_event){"page-faults", 1, 1};
    assert_null(merge(new_profile(), faults, &error));
    assert_non_null(strstr(error->message, "page-faults"));
}

struct tick_totals {
    uint64_t tick_ns, ticks, samples;
};

/* The samples of CPU n were all taken in the nth 100 s. */
static void add_ticks(const struct sampled_stack *stack, void *context)
{
    struct tick_totals *totals = context;

    for (unsigned i = 0; i < stack->ticks->len; i++) {
        struct tick tick = g_array_index(stack->ticks, struct tick, i);

        assert_in_range((tick.number + 1) * totals->tick_ns, stack->cpu * 100e9,
                        (stack->cpu + 1) * 100e9 + totals->tick_ns);
        totals->ticks++;
        totals->samples += tick.samples;
    }
}

static void a_long_timeline_is_coarser_and_loses_no_sample(G_GNUC_UNUSED void **state)
{
    const struct sampled_thread thread = {.process_name = "app", .name = "app"};
    struct stacks *stacks = stacks__new();
    struct tick_totals totals = {0};

    stacks__keep_timeline(stacks);
    stacks__set_origin(stacks, 5000000000);
    for (uint64_t ms = 0; ms < 500000; ms++) {
        stacks__set_time(stacks, (5000 + ms) * 1000000);
        stacks__add(stacks, &thread, ms / 100000, true, NULL, 0);
    }
    totals.tick_ns = stacks__tick_ns(stacks);
    stacks__each(stacks, add_ticks, &totals);
    assert_int_equal(totals.samples, 500000);
    assert_in_range(totals.ticks, 50000, 100010);
    stacks__free(stacks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_add_up_and_cycles_keep_their_time),
        cmocka_unit_test(a_percentile_holds_the_truth_of_the_pooled_calls),
        cmocka_unit_test(each_function_keeps_its_time_at_any_frequency),
        cmocka_unit_test(events_and_time_are_not_merged),
        cmocka_unit_test(a_long_timeline_is_coarser_and_loses_no_sample),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
