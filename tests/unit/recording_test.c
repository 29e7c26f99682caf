/* The reader of recordings, against damaged, hostile and newer files. */
#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/gzip.h"
#include "model/merge.h"
#include "output/actors.h"
#include "output/format.h"
#include "output/trend.h"
#include "profile_fixture.h"
#include "recording/recording.h"

#define SAMPLE "tests/recordings/version-1.aeprof"
#define HEADER "{\"format\":\"aeprof recording\",\"version\":1}"
#define HEAD "{\"core_count\":2,\"seconds\":1,\"tick_ns\":1e6}"
#define END "{\"end\":true}"

static FILE *file;
static char path[64];

static FILE *emptied(void)
{
    rewind(file);
    assert_int_equal(ftruncate(fileno(file), 0), 0);
    return file;
}

static struct profile *read_back(const char **damage, GError **error)
{
    assert_int_equal(fflush(file), 0);
    return recording__read(path, damage, error);
}

/* `parts` ends with NULL. */
static struct profile *read_parts(const char *const *parts, GError **error)
{
    for (emptied(); *parts; parts++)
        gzip__write(*parts, strlen(*parts), file);
    return read_back(NULL, error);
}

static void assert_refused(const char *const *parts, const char *expected)
{
    g_autoptr(GError) error = NULL;

    assert_null(read_parts(parts, &error));
    if (!strstr(error->message, expected))
        fail_msg("'%s' lacks '%s'", error->message, expected);
}

#define PARTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void write_every_output(const struct profile *profile)
{
    struct views *views = views__new(profile);
    FILE *sink = fopen("/dev/null", "w");

    report__write(views, sink);
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        formats[i].write(views, sink);
    assert_int_equal(fclose(sink), 0);
    views__free(views);
}

static void unknown_fields_are_skipped_and_missing_figures_absent(G_GNUC_UNUSED void **state)
{
    struct profile *profile = read_parts(
        PARTS(
            HEADER, "{\"core_count\":1,\"future\":[{}]}", "{\"later\":{\"rows\":3}}",
            "{\"operations\":{\"rows\":1,\"name\":[\"op\"],\"new\":[1],\"total\":[{\"count\":7}]}}",
            END),
        NULL);
    const struct operation_profile *operation = profile->operations->pdata[0];

    assert_string_equal(operation->name, "op");
    assert_true(operation->total.count.kind == FIGURE_EXACT && operation->total.count.value == 7);
    assert_int_equal(operation->total.cycles.kind, FIGURE_ABSENT);
    assert_int_equal(operation->cores[0].count.kind, FIGURE_ABSENT);
    write_every_output(profile);
    profile__free(profile);
}

static void impossible_files_are_refused(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"{\"stacks\":{\"rows\":1}}", "'thread'"},
        {"{\"threads\":{\"rows\":1},\"stacks\":{\"rows\":1,\"core\":[2]}}", "'core'"},
        {"{\"threads\":{\"rows\":1},\"stacks\":{\"rows\":1,\"frames\":[[0]]}}", "'frames'"},
        {"{\"timeline\":{\"rows\":1}}", "'stack'"},
        {"{\"process_operations\":{\"rows\":1}}", "'operation'"},
        {"{\"process_tree\":{}}", "'nodes'"},
        {"{\"process_tree\":{\"nodes\":{\"rows\":2,\"parent\":[4294967295,1]}}}", "'parent'"},
        {"{\"frames\":{\"rows\":2,\"name\":[\"one\"]}}", "'name'"},
        {"{\"frames\":{\"rows\":4000000000}}", "'frames'"},
        {"{\"operations\":{\"rows\":1000000}}", "more rows than it holds"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(PARTS(HEADER, HEAD, cases[i][0], END), cases[i][1]);
    assert_refused(PARTS(HEADER, "{\"core_count\":4000000000}", END), "'core_count'");
    assert_refused(PARTS(HEADER, "{\"core_count\":1,\"tick_ns\":1e-300}", END), "'tick_ns'");
    assert_refused(PARTS(HEADER, "{\"core_count\":16384,\"operations\":{\"rows\":99}}", END),
                   "more rows than it holds");
    assert_refused(PARTS("{\"format\":\"aeprof recording\",\"version\":2}"), "use a newer aeprof");
    assert_refused(PARTS("{}"), "is not a recording");
    assert_refused(PARTS(HEADER, HEAD), "is cut off");
}

static void a_negative_run_has_an_empty_bar(G_GNUC_UNUSED void **state)
{
    struct digest *digests[2];
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (int i = 0; i < 2; i++) {
        g_autofree char *runs = g_strdup_printf(
            "{\"runs\":{\"rows\":1,\"metric\":[\"wall\"],\"value\":[%s]}}", i ? "-1e9" : "1e9");
        struct profile *profile = read_parts(PARTS(HEADER, HEAD, runs, END), NULL);

        assert_non_null(profile);
        digests[i] = digest__of(profile);
        profile__free(profile);
    }
    trend__write_text(&(struct trend){2, (char *[]){"sound", "odd", NULL}, digests}, out);
    fclose(out);
    assert_true(g_regex_match_simple("sound.* #{30}\n *odd[^#]*$", text, 0, 0));
    digest__free(digests[0]);
    digest__free(digests[1]);
}

static void an_endless_run_has_no_negative_times(G_GNUC_UNUSED void **state)
{
    struct profile *profile =
        read_parts(PARTS(HEADER, "{\"core_count\":1,\"seconds\":1e20,\"tick_ns\":1e6}",
                         "{\"threads\":{\"rows\":1},\"stacks\":{\"rows\":1,\"samples\":[1]}}",
                         "{\"timeline\":{\"rows\":1,\"samples\":[1]}}", END),
                   NULL);
    struct views *views = views__new(profile);
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    html__write(views, out);
    fclose(out);
    assert_true(g_regex_match_simple("id=\"spans\">\\[0,1,0,[0-9]+]", text, 0, 0));
    views__free(views);
    profile__free(profile);
}

static void a_time_past_any_integer_keeps_its_value(G_GNUC_UNUSED void **state)
{
    struct profile *profile = read_parts(
        PARTS(HEADER, HEAD, "{\"actors\":{\"rows\":1,\"asks\":[{\"timed_out_ns\":1e19}]}}", END),
        NULL);
    json_auto_t *actors = actors__json(profile);
    double ns = 0;

    assert_int_equal(json_unpack(actors, "[{s{sF}}]", "asks", "timed_out_ns", &ns), 0);
    assert_true(ns == 1e19);
    profile__free(profile);
}

static void a_decompression_bomb_is_refused(G_GNUC_UNUSED void **state)
{
    g_autofree char *spaces = g_strnfill(33 << 20, ' ');

    assert_refused(PARTS(HEADER, HEAD, spaces, END), "unpacks to more than");
}

static uint64_t samples_of(const struct profile *profile)
{
    uint64_t samples = 0;

    for (unsigned i = 0; i < profile->stacks->len; i++)
        samples += g_array_index(profile->stacks, struct stack, i).samples;
    return samples;
}

static void damage_is_always_noticed_and_whole_parts_are_kept(G_GNUC_UNUSED void **state)
{
    struct profile *whole = recording__read(SAMPLE, NULL, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned with_all_stacks = 0;
    g_autofree char *bytes = NULL;
    gsize size;

    assert_true(g_file_get_contents(SAMPLE, &bytes, &size, NULL));
    for (unsigned round = 0; round < 100; round++) {
        gsize at = round ? (gsize)g_rand_int_range(random, 0, (int)size) : size - 1;
        bool cut = round % 2 == 0;
        struct profile *profile;
        const char *damage;

        fwrite(bytes, 1, at, emptied());
        if (!cut) {
            fputc(~bytes[at], file);
            fwrite(bytes + at + 1, 1, size - at - 1, file);
        }
        profile = read_back(&damage, NULL);
        /* A gzip header has bytes that mean nothing. */
        if (profile && !damage) {
            assert_false(cut);
            assert_int_equal(profile->timeline->len, whole->timeline->len);
            assert_int_equal(samples_of(profile), samples_of(whole));
        }
        with_all_stacks += profile && damage && samples_of(profile) == samples_of(whole);
        profile__free(profile);
    }
    assert_true(with_all_stacks > 0);
    profile__free(whole);
}

/* Goes down at random, and changes what it ends at. */
static void mutate(json_t *parent, GRand *random)
{
    static const char *const values[] = {"null",
                                         "0",
                                         "1",
                                         "2",
                                         "-1",
                                         "4294967295",
                                         "9223372036854775807",
                                         "1e30",
                                         "1e-300",
                                         "\"\"",
                                         "[]",
                                         "true",
                                         "1000",
                                         "{}",
                                         "\"absent\"",
                                         "\"blocked\"",
                                         "\"\\u001b%s\""};
    size_t size = json_array_size(parent) + json_object_size(parent);
    size_t index = g_rand_int_range(random, 0, (int)size);
    void *member = json_object_iter(parent);
    json_t *child, *value;

    for (size_t i = 0; member && i < index; i++)
        member = json_object_iter_next(parent, member);
    child = member ? json_object_iter_value(member) : json_array_get(parent, index);
    if (json_array_size(child) + json_object_size(child) && g_rand_int_range(random, 0, 8)) {
        mutate(child, random);
        return;
    }
    value = json_loads(values[g_rand_int_range(random, 0, G_N_ELEMENTS(values))], JSON_DECODE_ANY,
                       NULL);
    if (member)
        json_object_iter_set_new(parent, member, value);
    else
        json_array_set_new(parent, index, value);
}

static json_t *parts_of_sample(void)
{
    FILE *in = fopen(SAMPLE, "r");
    struct gzip_reader *reader = gzip_reader__new(in);
    g_autoptr(GString) text = g_string_new(NULL);
    json_t *parts = json_array();

    while (gzip_reader__next(reader, text, SIZE_MAX) == GZIP_WHOLE)
        json_array_append_new(parts, json_loads(text->str, 0, NULL));
    gzip_reader__free(reader);
    fclose(in);
    return parts;
}

static void a_mutant_is_refused_or_gives_every_output(G_GNUC_UNUSED void **state)
{
    unsigned rounds = strtoul(g_getenv("MUTANTS") ?: "150", NULL, 10), accepted = 0;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    json_auto_t *sample = parts_of_sample();

    for (unsigned round = 0; round < rounds; round++) {
        json_auto_t *parts = json_deep_copy(sample);
        g_autoptr(GPtrArray) runs = g_ptr_array_new();
        struct profile *profile, *merged;

        for (int left = 3; left > 0; left--)
            mutate(parts, random);
        emptied();
        for (size_t i = 0; i < json_array_size(parts); i++) {
            g_autofree char *text = json_dumps(json_array_get(parts, i), JSON_ENCODE_ANY);

            gzip__write(text, strlen(text), file);
        }
        profile = read_back(&(const char *){NULL}, NULL);
        if (!profile)
            continue;
        accepted++;
        write_every_output(profile);
        g_ptr_array_add(runs, profile);
        g_ptr_array_add(runs, profile);
        merged = merge__profiles(runs, NULL);
        write_every_output(merged);
        profile__free(merged);
        profile__free(profile);
    }
    assert_in_range(accepted, rounds / 20, rounds - rounds / 20);
}

static void long_lists_are_split_and_come_back_whole(G_GNUC_UNUSED void **state)
{
    struct profile *profile = new_profile(), *copy;
    g_autofree char *padding = g_strnfill(2000, 'x');
    uint32_t thread = add_thread(profile, "main");

    for (unsigned i = 1; i <= 5000; i++) {
        g_autofree char *name = g_strdup_printf("%s%u", padding, i);

        add_stack(profile, thread, name, i);
    }
    recording__write(profile, emptied());
    copy = read_back(NULL, NULL);
    assert_int_equal(samples_of(copy), 5000 * 5001 / 2);
    assert_int_equal(copy->frames->len, 5000);
    assert_string_equal(g_array_index(copy->frames, struct frame, 4999).name + 2000, "5000");
    profile__free(copy);
    profile__free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_fields_are_skipped_and_missing_figures_absent),
        cmocka_unit_test(impossible_files_are_refused),
        cmocka_unit_test(a_negative_run_has_an_empty_bar),
        cmocka_unit_test(an_endless_run_has_no_negative_times),
        cmocka_unit_test(a_time_past_any_integer_keeps_its_value),
        cmocka_unit_test(a_decompression_bomb_is_refused),
        cmocka_unit_test(damage_is_always_noticed_and_whole_parts_are_kept),
        cmocka_unit_test(a_mutant_is_refused_or_gives_every_output),
        cmocka_unit_test(long_lists_are_split_and_come_back_whole),
    };

    file = fdopen(memfd_create("recording", 0), "w");
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
