/* Holds the sites of a plan against the counts that the actor workload keeps for itself. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include "site_counter.h"
#include "workload.h"

/* How much of the truth a build must give. What it gives must always be exact. */
enum demand {
    ANYTHING,
    STEPS_AND_SENDS,
    EVERYTHING,
};

struct variant {
    const char *name;
    enum demand demand;
};

static char *workload(const char *variant)
{
    g_autofree char *name = g_strconcat("actors-", variant, NULL);

    return workload__path(name);
}

static struct plan *plan_of(struct catalog *catalog, const char *path)
{
    struct binary *binary = binary__open_path(path, NULL);

    assert_non_null(binary);
    struct plan *plan = plan__new(catalog, binary);
    binary__unref(binary);
    return plan;
}

static const struct operation *find_operation(const struct catalog *catalog, const char *name)
{
    for (unsigned id = 0; id < catalog__size(catalog); id++)
        if (strcmp(catalog__get(catalog, id)->name, name) == 0)
            return catalog__get(catalog, id);
    return NULL;
}

static bool is_whole(const struct plan *plan, const struct operation *operation, bool misses)
{
    for (unsigned i = 0; i < plan->gaps->len; i++) {
        const struct gap *gap = &g_array_index(plan->gaps, struct gap, i);

        if (gap->operation == operation && (misses || !gap->misses_only))
            return false;
    }
    for (unsigned i = 0; i < plan->sites->len; i++)
        if (g_array_index(plan->sites, struct site, i).operation == operation)
            return true;
    return false;
}

static bool is_demanded(enum demand demand, const struct operation *operation)
{
    if (!operation->can_miss)
        return demand >= STEPS_AND_SENDS && operation->role != ROLE_SEND;
    return demand == EVERYTHING;
}

static bool figure_holds(const struct site_counter *counter, enum demand demand,
                         const struct operation *operation, bool misses, int64_t truth)
{
    int64_t seen = (misses ? counter->misses : counter->count)[operation->id];
    bool whole = is_whole(counter->plan, operation, misses);

    if (whole ? seen == truth : seen <= truth && !is_demanded(demand, operation))
        return true;
    print_error("%s %s: %s%ld, but %ld is true\n", operation->name, misses ? "misses" : "count",
                whole ? "" : ">=", seen, truth);
    return false;
}

static void counts_are_true(void **state)
{
    const struct variant *variant = *state;
    g_autofree char *path = workload(variant->name), *truth_path = NULL, *truth = NULL;
    struct catalog *catalog = catalog__new(NULL);
    struct plan *plan = plan_of(catalog, path);
    struct site_counter counter = {.plan = plan};
    unsigned compared = 0, wrong = 0;

    close(g_file_open_tmp(NULL, &truth_path, NULL));
    char *argv[] = {path, "--messages", "700", "--truth", truth_path, "mix", NULL};
    assert_int_equal(site_counter__run(&counter, argv), 0);
    assert_true(g_file_get_contents(truth_path, &truth, NULL, NULL));
    unlink(truth_path);

    g_auto(GStrv) words = g_strsplit_set(g_strchomp(truth), " \n", -1);
    for (char **row = words; *row; row += 4, compared++) {
        const struct operation *operation =
            find_operation(catalog, strcmp(row[1], "messages") == 0 ? "send" : row[1]);

        assert_non_null(operation);
        for (int misses = 0; misses < 2; misses++)
            wrong += !figure_holds(&counter, variant->demand, operation, misses,
                                   strtoll(row[2 + misses], NULL, 10));
    }
    plan__free(plan);
    catalog__free(catalog);
    assert_true(compared >= 9);
    assert_int_equal(wrong, 0);
}

static void absences_name_cause_and_cure(void **state)
{
    g_autofree char *path = workload("plain");
    struct catalog *catalog = catalog__new((const char *[]){"no_such_*", "now_n?", NULL});
    struct plan *plan = plan_of(catalog, path);
    g_autoptr(GArray) absences = catalog__absences(catalog);

    (void)state;
    assert_int_equal(absences->len, 9);
    assert_string_equal(g_array_index(absences, struct absence, 0).name, "mailbox_send");
    assert_non_null(strstr(g_array_index(absences, struct absence, 0).why, "-g"));
    assert_string_equal(g_array_index(absences, struct absence, 8).name, "no_such_*");

    const struct operation *found[2];
    uint64_t address = binary__symbol_named(plan->binary, "now_ns")->address;
    assert_int_equal(plan__operations_at(plan, address, found, 2), 1);
    assert_string_equal(found[0]->name, "now_ns");
    plan__free(plan);
    catalog__free(catalog);
}

static void sends_inlined_at_link_time_are_named(void **state)
{
    g_autofree char *path = workload("plain-lto");
    struct catalog *catalog = catalog__new(NULL);
    struct plan *plan = plan_of(catalog, path);
    g_autoptr(GArray) absences = catalog__absences(catalog);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);

    (void)state;
    for (unsigned i = 0; i < absences->len; i++)
        g_hash_table_add(named, (void *)g_array_index(absences, struct absence, i).name);
    for (unsigned i = 0; i < plan->gaps->len; i++)
        g_hash_table_add(named, (void *)g_array_index(plan->gaps, struct gap, i).operation->name);
    for (unsigned id = 0; id < catalog__size(catalog); id++)
        if (catalog__get(catalog, id)->role == ROLE_SEND)
            assert_true(g_hash_table_contains(named, catalog__get(catalog, id)->name));
    plan__free(plan);
    catalog__free(catalog);
}

static unsigned notes_about(const char *variant)
{
    g_autofree char *path = workload(variant);
    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    struct catalog *catalog = catalog__new((const char *[]){"now_ns", NULL});

    plan__free(plan_of(catalog, path));
    catalog__add_notes(catalog, notes);
    catalog__free(catalog);
    return notes->len;
}

static void unseen_inlining_is_noted(void **state)
{
    (void)state;
    assert_int_equal(notes_about("plain"), 1);
    assert_int_equal(notes_about("gcc-O2"), 0);
}

static void other_programs_have_one_absence(void **state)
{
    struct catalog *catalog = catalog__new(NULL);
    struct plan *plan = plan_of(catalog, "/bin/true");
    g_autoptr(GArray) absences = catalog__absences(catalog);

    (void)state;
    assert_int_equal(plan->sites->len + plan->gaps->len, 0);
    assert_int_equal(absences->len, 1);
    plan__free(plan);
    catalog__free(catalog);
}

#define VARIANT(name, demand)                                                                      \
    {                                                                                              \
        name, counts_are_true, NULL, NULL, &(struct variant)                                       \
        {                                                                                          \
            name, demand                                                                           \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        VARIANT("gcc-O0", EVERYTHING),
        VARIANT("clang-O0", EVERYTHING),
        VARIANT("gcc-O2", EVERYTHING),
        VARIANT("clang-O2", EVERYTHING),
        VARIANT("no-pie", EVERYTHING),
        VARIANT("gcc-Os-split", EVERYTHING),
        VARIANT("gcc-lto", ANYTHING),
        VARIANT("clang-lto", ANYTHING),
        VARIANT("plain", STEPS_AND_SENDS),
        cmocka_unit_test(absences_name_cause_and_cure),
        cmocka_unit_test(sends_inlined_at_link_time_are_named),
        cmocka_unit_test(unseen_inlining_is_noted),
        cmocka_unit_test(other_programs_have_one_absence),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
