/* The statistics, the readers, and the decisions of `aeprof diff` on constructed runs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#undef fail

#include "input/compact.h"
#include "input/csv.h"
#include "output/comparison.h"
#include "output/runs.h"

#define HEADER "core,operation,count,total_cycles,avg_cycles\n"
#define assert_close(value, truth, margin) assert_true(fabs((value) - (truth)) <= (margin))

/* A program of one operation and many functions, on a machine of some noise. */
struct model {
    unsigned runs;
    double slowdown; /* of everything */
    double noise;    /* the variation between runs, of each figure apart */
    double stretch;  /* of the wall time alone, beyond 1 */
    double crowding;
};

static double jitter(GRand *random, double noise)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));

    return exp(noise * radius * cos(2 * M_PI * g_rand_double(random)));
}

static struct digest *simulate(struct model model, GRand *random)
{
    struct profile *profile = profile__new(0);
    struct digest *digest;

    for (unsigned run = 0; run < model.runs; run++) {
        double ns = 1e9 * model.slowdown;

        runs__add(profile, METRIC_RUN, NULL, figure__exact(1));
        runs__add(profile, METRIC_WALL, NULL,
                  figure__exact(ns * (1 + model.stretch) * jitter(random, model.noise)));
        runs__add(profile, METRIC_CPU, NULL, figure__exact(ns * jitter(random, model.noise)));
        runs__add(profile, METRIC_CROWDING, NULL, figure__exact(model.crowding));
        runs__add(profile, METRIC_COUNT, "send", figure__exact(1e6));
        runs__add(profile, METRIC_CYCLES, "send",
                  figure__exact(ns / 1e6 * jitter(random, model.noise)));
        for (char name[] = "a"; *name <= 'z'; (*name)++)
            runs__add(profile, METRIC_FUNCTION, name,
                      figure__exact(ns / 26 * jitter(random, model.noise)));
    }
    digest = digest__of(profile);
    profile__free(profile);
    return digest;
}

/* Frees both. */
static enum outcome outcome_of(struct digest *base, struct digest *new, enum verdict verdict,
                               unsigned *count)
{
    struct comparison *comparison = comparison__new(base, new, 1.10);
    enum outcome outcome = comparison->outcome;

    if (count)
        *count = comparison->verdicts[verdict];
    comparison__free(comparison);
    digest__free(base);
    digest__free(new);
    return outcome;
}

static unsigned failures_in_200(struct model base, struct model new)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    unsigned failures = 0;

    for (int i = 0; i < 200; i++) {
        struct digest *first = simulate(base, random);

        failures += outcome_of(first, simulate(new, random), VERDICT_FINE, NULL) != OUTCOME_FINE;
    }
    return failures;
}

static struct digest *read_csv(const char *text)
{
    return csv__read(text, strlen(text), NULL);
}

static void quantiles_of_t_match_the_tables(G_GNUC_UNUSED void **state)
{
    assert_close(statistics__t_quantile(0.025, 1), 12.706, 0.001);
    assert_close(statistics__t_quantile(0.025, 2), 4.303, 0.001);
    assert_close(statistics__t_quantile(0.005, 9), 3.250, 0.001);
    assert_close(statistics__t_quantile(0.0005, 30), 3.646, 0.001);
    assert_close(statistics__t_quantile(0.025, INFINITY), 1.96, 0.005);
}

static void a_spread_has_the_textbook_values(G_GNUC_UNUSED void **state)
{
    double few[] = {4, 155, 2, 3, 1, 9, 8, 7, 6, 5}, many[200];
    struct spread spread = statistics__spread(few, G_N_ELEMENTS(few));

    assert_close(spread.mean, 20, 1e-9);
    assert_close(spread.deviation, sqrt(20310.0 / 9), 1e-9);
    assert_close(spread.trimmed.value, 5.5, 1e-9);
    assert_close(spread.trimmed.error, sqrt(42.5 / 30), 1e-9);
    for (int i = 0; i < 200; i++)
        many[i] = 200 - i;
    spread = statistics__spread(many, G_N_ELEMENTS(many));
    assert_true(spread.min == 1 && spread.p95 == 190 && spread.p99 == 198 && spread.max == 200);
}

static void identical_programs_pass_at_any_noise(G_GNUC_UNUSED void **state)
{
    static const struct model models[] = {{1, 1, .noise = 0.03},
                                          {3, 1, .noise = 0.1},
                                          {5, 1, .noise = 0.05},
                                          {5, 1, .noise = 0.3},
                                          {20, 1, .noise = 0.3}};

    for (size_t i = 0; i < G_N_ELEMENTS(models); i++)
        assert_in_range(failures_in_200(models[i], models[i]), 0, 10);
}

static void a_slowdown_fails_only_past_the_tolerance(G_GNUC_UNUSED void **state)
{
    struct model base = {10, 1, .noise = 0.05};

    assert_in_range(failures_in_200(base, (struct model){10, 1.2, .noise = 0.05}), 195, 200);
    base.noise = 0.01;
    assert_int_equal(failures_in_200(base, (struct model){10, 1.07, .noise = 0.01}), 0);
}

static void wall_time_fails_unless_other_work_explains_it(G_GNUC_UNUSED void **state)
{
    struct model base = {5, 1, .noise = 0.01}, slow = {5, 1, 0.01, .stretch = 0.8};

    assert_int_equal(failures_in_200(base, slow), 200);
    slow.crowding = 0.5;
    assert_int_equal(failures_in_200(base, slow), 0);
}

static void noisy_data_says_that_it_cannot_tell(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    struct digest *base = simulate((struct model){3, 1, .noise = 0.5}, random);
    unsigned unclear;

    outcome_of(base, simulate((struct model){3, 1.2, .noise = 0.5}, random), VERDICT_UNCLEAR,
               &unclear);
    assert_in_range(unclear, 20, 29);
}

static void a_command_that_began_to_fail_is_no_pass(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    struct model model = {.runs = 5, .slowdown = 1};
    struct digest *new = simulate(model, random);

    new->failed = 1;
    assert_int_equal(outcome_of(simulate(model, random), new, VERDICT_FINE, NULL),
                     OUTCOME_CANNOT_COMPARE);
}

static void a_sampled_csv_has_the_noise_of_its_samples(G_GNUC_UNUSED void **state)
{
    /* 12 samples against 18, and then 1,200 against 1,800. */
    assert_int_equal(outcome_of(read_csv(HEADER "1,a,6000000,29072164,4.85\n"),
                                read_csv(HEADER "1,a,6000000,43608246,7.27\n"), VERDICT_FINE, NULL),
                     OUTCOME_FINE);
    assert_int_equal(outcome_of(read_csv(HEADER "1,a,600000000,2907216400,4.85\n"),
                                read_csv(HEADER "1,a,600000000,4360824600,7.27\n"), VERDICT_FINE,
                                NULL),
                     OUTCOME_REGRESSION);
}

static void a_spreadsheet_changes_no_value(G_GNUC_UNUSED void **state)
{
    static const char *const forms[] = {
        HEADER "0,a,1000,1234500,1234.50\n1,a,2000,2469000,1234.50\n",
        "\ufeffcore;operation;count;total_cycles;avg_cycles\r\n0;a;3.000;3.703.500;1.234,5\r\n;;;;"
        "\r\n",
        "Results\n\n" HEADER
        "0,\"a\",\"3,000\",\"3,703,500\",\"1,234.50\"\n1,a,0,0,#DIV/0!\nTotal,,3000",
        "Operation\tCore\tAvg Cycles\tCount\tTotal Cycles\na\t0\t1234.5\t3\u202f000\t3.7E+06\n",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        struct digest *digest = read_csv(forms[i]);

        assert_non_null(digest);
        assert_close(digest__find(digest, METRIC_COUNT, "a")->spread.mean, 3000, 0);
        assert_close(digest__find(digest, METRIC_CYCLES, "a")->spread.mean, 1234.5, 1e-9);
        digest__free(digest);
    }
}

static void a_doubtful_csv_is_refused(G_GNUC_UNUSED void **state)
{
    static const char *const forms[] = {
        "",
        "a,b\n1,2\n",
        HEADER,
        HEADER "0,a,10,10",
        HEADER "0,a,10,100,20\n",
        HEADER "0,a,-1,,\n",
        HEADER "0,a,1,1,1\n0,a,1,1,1\n",
        HEADER "0,a,1,inf,\n",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        assert_null(read_csv(forms[i]));
}

static void a_csv_wider_than_a_spreadsheet_is_refused(G_GNUC_UNUSED void **state)
{
    g_autofree char *commas = g_strnfill(16384 - 5, ',');
    g_autofree char *widest = g_strconcat(HEADER "0,a,1,1,1", commas, NULL);
    g_autofree char *wider = g_strconcat(widest, ",", NULL);
    struct digest *digest = read_csv(widest);
    g_autoptr(GError) error = NULL;

    assert_non_null(digest);
    assert_null(csv__read(wider, strlen(wider), &error));
    assert_non_null(strstr(error->message, "row 2 has more than 16384 fields"));
    digest__free(digest);
}

static void a_compact_line_is_read_whole_or_not_at_all(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    struct digest *digest = simulate((struct model){7, 1, .noise = 0.1}, random), *copy;
    const struct spread *before = &digest__find(digest, METRIC_CYCLES, "send")->spread, *after;
    g_autofree char *line = NULL;
    size_t size;
    FILE *out = open_memstream(&line, &size);

    runs__write_compact(digest, out);
    fclose(out);
    assert_true(compact__matches(line));
    copy = compact__read(line, NULL);
    after = &digest__find(copy, METRIC_CYCLES, "send")->spread;
    assert_int_equal(copy->runs, 7);
    assert_close(after->p95, before->p95, 1e-6);
    assert_close(after->trimmed.value, before->trimmed.value, 1e-6);
    assert_close(after->trimmed.error, before->trimmed.error, 1e-6);
    for (size_t length = size - 2; length > 0; length--) {
        line[length] = '\0';
        assert_null(compact__read(line, NULL));
    }
    digest__free(copy);
    digest__free(digest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_of_t_match_the_tables),
        cmocka_unit_test(a_spread_has_the_textbook_values),
        cmocka_unit_test(identical_programs_pass_at_any_noise),
        cmocka_unit_test(a_slowdown_fails_only_past_the_tolerance),
        cmocka_unit_test(wall_time_fails_unless_other_work_explains_it),
        cmocka_unit_test(noisy_data_says_that_it_cannot_tell),
        cmocka_unit_test(a_command_that_began_to_fail_is_no_pass),
        cmocka_unit_test(a_sampled_csv_has_the_noise_of_its_samples),
        cmocka_unit_test(a_spreadsheet_changes_no_value),
        cmocka_unit_test(a_doubtful_csv_is_refused),
        cmocka_unit_test(a_csv_wider_than_a_spreadsheet_is_refused),
        cmocka_unit_test(a_compact_line_is_read_whole_or_not_at_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
