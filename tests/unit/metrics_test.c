/* From slices to Prometheus's text. */
#include "profile_fixture.h"

#include "model/measures.h"
#include "serve/metrics.h"

#define SENDS "aeprof_operations_total{operation=\"send\",kind="

static void add_slice(struct metrics *metrics, struct profile *slice)
{
    metrics__add_slice(metrics, slice, 0);
    profile__free(slice);
}

static void add_count(struct metrics *metrics, const char *name, struct figure count)
{
    struct profile *slice = new_profile();

    add_operation(slice, name, ROLE_MESSAGE, count, figure__from_events(1, 100));
    add_slice(metrics, slice);
}

static char **scrape(struct metrics *metrics)
{
    g_autoptr(GBytes) bytes = metrics__text(metrics, 1, false);
    g_autofree char *text = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));

    return g_strsplit(text, "\n", -1);
}

/* The sum of the series that start so. `count` gets how many they are. */
static double sum_of(struct metrics *metrics, const char *start, unsigned *count)
{
    g_auto(GStrv) lines = scrape(metrics);
    unsigned found = 0;
    double sum = 0;

    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, start)) {
            sum += g_ascii_strtod(strrchr(*line, ' '), NULL);
            found++;
        }
    }
    if (count)
        *count = found;
    return sum;
}

static void test_each_kind_adds_up_apart_and_a_withheld_count_is_no_zero(void **state G_GNUC_UNUSED)
{
    struct metrics *metrics = metrics__new();
    unsigned count;

    add_count(metrics, "send", figure__exact(9007199254740000));
    add_count(metrics, "send", figure__exact(1));
    add_count(metrics, "send", figure__estimate(50, 40, 60));
    add_count(metrics, "send", figure__at_least(7, "late"));
    add_count(metrics, "send", figure__absent("too hot"));
    sum_of(metrics, SENDS, &count);
    assert_int_equal(count, 0);

    add_count(metrics, "send", figure__exact(2));
    assert_int_equal(sum_of(metrics, SENDS "\"exact\"}", NULL), 9007199254740003);
    assert_int_equal(sum_of(metrics, SENDS "\"estimate\"}", NULL), 50);
    assert_int_equal(sum_of(metrics, SENDS "\"lower_bound\"}", NULL), 7);
    assert_int_equal(sum_of(metrics, "aeprof_operation_uncounted_seconds_total", NULL), 4);
    assert_int_equal(sum_of(metrics, "aeprof_messages_uncounted_seconds_total", NULL), 4);
    assert_int_equal(sum_of(metrics, "aeprof_measured_seconds_total", NULL), 12);
    /* One sample a slice is too few for a report, and yet belongs in a sum. */
    assert_int_equal(sum_of(metrics, "aeprof_operation_cycles_total", NULL), 600);
    metrics__free(metrics);
}

static void test_any_names_stay_few_and_stay_text(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRegex) series = g_regex_new(
        "^(# .*|[a-z_]+(\\{([a-z]+=\"([^\"\\\\]|\\\\[\"\\\\])*\",?)+\\})? [-+.e0-9]+|)$", 0, 0,
        NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    struct metrics *metrics = metrics__new();
    g_auto(GStrv) lines = NULL;
    unsigned count;

    for (unsigned i = 0; i < 2000; i++) {
        char name[600] = {0};

        for (int left = g_rand_int_range(random, 5, sizeof(name)); left--;)
            name[left] = (char)g_rand_int_range(random, 1, 256);
        add_count(metrics, name, figure__exact(3));
    }
    assert_int_equal(sum_of(metrics, "aeprof_operations_total{", &count), 6000);
    assert_int_equal(count, 3 * 101);
    lines = scrape(metrics);
    for (char **line = lines; *line; line++) {
        assert_true(g_utf8_validate(*line, -1, NULL) && strlen(*line) < 1000);
        assert_true(g_regex_match(series, *line, 0, NULL));
    }
    metrics__free(metrics);
}

static void test_a_call_is_under_every_bound_above_it(void **state G_GNUC_UNUSED)
{
    const char *const name = "aeprof_operation_duration_seconds_bucket{operation=\"f\",le=\"";
    struct metrics *metrics = metrics__new();
    struct profile *slice = new_profile();
    struct latency *latency =
        &add_operation(slice, "f", ROLE_FUNCTION, figure__exact(0), figure__exact(0))->latency;
    g_auto(GStrv) lines = NULL;
    unsigned bounds = 0;

    *latency = (struct latency){.calls = LATENCY_BUCKETS, .mean = figure__exact(1e9)};
    for (unsigned i = 0; i < LATENCY_BUCKETS; i++)
        latency->buckets[i] = 1;
    add_slice(metrics, slice);
    lines = scrape(metrics);
    for (char **line = lines; *line; line++) {
        unsigned below = 0;

        if (!g_str_has_prefix(*line, name))
            continue;
        while (below < LATENCY_BUCKETS &&
               latency__bucket_start(below + 1) <=
                   g_ascii_strtod(*line + strlen(name), NULL) * 1.000001e9)
            below++;
        assert_int_equal(g_ascii_strtod(strrchr(*line, ' '), NULL), below);
        bounds++;
    }
    assert_true(bounds > 20);
    assert_int_equal(sum_of(metrics, "aeprof_operation_duration_seconds_sum", NULL),
                     LATENCY_BUCKETS);
    metrics__free(metrics);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_kind_adds_up_apart_and_a_withheld_count_is_no_zero),
        cmocka_unit_test(test_any_names_stay_few_and_stay_text),
        cmocka_unit_test(test_a_call_is_under_every_bound_above_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
