/* The four formats, on profiles made by hand and on random hostile names. */
#include <csv.h>
#include <jansson.h>

#include "output/format.h"
#include "profile_fixture.h"

static char *render(format_writer *writer, const struct profile *profile)
{
    struct views *views = views__new(profile);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    writer(views, out);
    fclose(out);
    views__free(views);
    return text;
}

static void assert_matches(const char *text, const char *pattern, bool expected)
{
    if (g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0) != expected)
        fail_msg("%s %s:\n%s", pattern, expected ? "is not in" : "is in", text);
}

static struct profile *mixed_profile(void)
{
    struct profile *profile = new_profile();
    struct figure cycles = figure__estimate(4000, 3600, 4400), none = figure__absent("untimed");
    struct operation_profile *step;

    add_operation(profile, "mailbox_send", ROLE_MESSAGE, figure__exact(100), cycles)->label =
        "Mailbox Send";
    add_operation(profile, "queue_enqueue", ROLE_QUEUE, figure__at_least(7, "a gap"), cycles);
    add_operation(profile, "queue_dequeue", ROLE_QUEUE, figure__at_least(0, "a gap"), none);
    add_operation(profile, "spsc_enqueue", ROLE_QUEUE, figure__exact(0), none);
    add_operation(profile, "any_send", ROLE_ANY_SEND, figure__exact(90), cycles);
    step = add_operation(profile, "actor_step", ROLE_STEP, figure__estimate(50, 45, 55),
                         figure__from_events(0, 1));
    step->count_methods = METHOD_BURSTS;
    step->latency = (struct latency){.calls = 3,
                                     .mean = figure__exact(1),
                                     .p50 = figure__exact(1500),
                                     .p95 = figure__exact(2e6),
                                     .p99 = figure__exact(3e9)};
    return profile;
}

static void the_report_keeps_the_shape_that_scripts_read(void **state G_GNUC_UNUSED)
{
    struct profile *profile = mixed_profile();
    g_autofree char *text = render(report__write, profile);

    assert_matches(text, "^--- Core 1 ---\n  Mailbox Send: +100 ops, +~40.00 cycles/op$", true);
    assert_matches(text, "^  queue_enqueue: +>=7 ops, +n/a cycles/op$", true);
    assert_matches(text, "^  actor_step: +~50 ops, +n/a cycles/op$", true);
    assert_matches(text, "^Total Messages:   100\nAvg Cycles/Msg:   40.00\n +\\(~.*10.0%", true);
    assert_matches(text, "^Throughput:       50.00 M msg/sec$", true);
    assert_matches(text, "^  queue_dequeue +n/a", true);
    assert_matches(text, "1.50us +2.00ms +3.00s +actor_step$", true);
    assert_matches(text, "Never ran: spsc_enqueue$", true);
    assert_matches(text, "queue_enqueue count, queue_dequeue count\n +a gap$", true);
    assert_matches(text, "Core 0|any_send|outermost|>=0|.{101}|(?s)Avg Cycles.*Avg Cycles", false);
    profile__free(profile);
}

static void the_summary_falls_back_to_send_calls(void **state G_GNUC_UNUSED)
{
    struct profile *profile = new_profile();
    g_autofree char *empty = render(report__write, profile), *text = NULL;

    assert_matches(empty, "Avg|Total Messages", false);
    add_operation(profile, "any_send", ROLE_ANY_SEND, figure__exact(10), figure__exact(50));
    text = render(report__write, profile);
    assert_matches(text, "^Avg Cycles/Msg:   5.00$", true);
    assert_matches(text, "^Messages are the outermost send calls", true);
    profile__free(profile);
}

static void the_csv_leaves_unknown_fields_empty(void **state G_GNUC_UNUSED)
{
    struct profile *profile = mixed_profile();
    g_autofree char *text = render(csv__write, profile);

    assert_string_equal(text, "core,operation,count,total_cycles,avg_cycles\n"
                              "1,mailbox_send,100,4000,40.00\n"
                              "1,queue_enqueue,,4000,\n"
                              "1,actor_step,50,,\n");
    profile__free(profile);
}

static void the_json_tells_kinds_apart(void **state G_GNUC_UNUSED)
{
    struct profile *profile = mixed_profile();
    g_autofree char *text = render(json__write, profile);
    json_t *root = json_loads(text, 0, NULL);
    const char *bound, *why, *method;
    int version, high, p50;

    assert_int_equal(json_unpack(root, "{si s[{s{si}} {s{ss}} {s{sn ss}} {} {s[s] s{s{si}}}!]}",
                                 "version", &version, "operations", "avg_cycles", "high", &high,
                                 "count", "kind", &bound, "count", "value", "why", &why,
                                 "count_methods", &method, "latency_ns", "p50", "value", &p50),
                     0);
    assert_int_equal(version, 1);
    assert_int_equal(high, 44);
    assert_string_equal(bound, "lower_bound");
    assert_string_equal(why, "a gap");
    assert_string_equal(method, "bursts");
    assert_int_equal(p50, 1500);
    json_decref(root);
    profile__free(profile);
}

static void folded_lines_are_merged_sorted_and_labelled(void **state G_GNUC_UNUSED)
{
    struct profile *profile = new_profile();
    uint32_t first = add_thread(profile, "app"), second = add_thread(profile, "app");
    uint32_t third = add_thread(profile, "io");
    g_autofree char *text = NULL;

    add_stack(profile, second, "clone3 start_thread work inline_f", 2);
    add_stack(profile, first, "_start __libc_start_main constructor", 1);
    add_stack(profile, first, "_start __libc_start_main main sys_read", 4);
    add_stack(profile, second, "clone3 start_thread work inline_f", 3);
    add_stack(profile, second, "deep", 9)->whole = false;
    add_stack(profile, third, "f g", 1);
    add_stack(profile, third, "f.cold", 1);
    add_stack(profile, third, "f", 1);
    text = render(folded__write, profile);
    assert_string_equal(text, "app/main;_start;__libc_start_main;constructor 1\n"
                              "app/main;_start;__libc_start_main;main;sys_read_[k] 4\n"
                              "app/work;[cut];deep 9\n"
                              "app/work;clone3;start_thread;work;inline_f_[i] 5\n"
                              "io;f 1\nio;f.cold 1\nio;f;g 1\n");
    profile__free(profile);
}

static void many_stacks_are_neither_lost_nor_merged(void **state G_GNUC_UNUSED)
{
    struct profile *profile = new_profile();
    uint32_t thread = add_thread(profile, "app"), lines = 0;
    g_autofree char *text = NULL;

    profile__add_frame(profile, &(struct frame){.name = "a"});
    profile__add_frame(profile, &(struct frame){.name = "b"});
    for (uint32_t i = 0; i < 50000; i++) {
        struct stack *stack = add_frames(profile, thread, 100, 20);

        for (int bit = 0; bit < 16; bit++)
            stack->frames[84 + bit] = (i >> bit) & 1;
    }
    text = render(folded__write, profile);
    for (const char *at = text; *at; at++)
        lines += *at == '\n' && memcmp(at - 3, " 20", 3) == 0;
    assert_int_equal(lines, 50000);
    profile__free(profile);
}

static const char *hostile_name(struct profile *profile, GRand *random)
{
    static const char *const parts[] = {";",  "\n",   "\r",   "\x1b[2J", "\"",       "'",
                                        ",",  "=",    "+",    "-",       "@",        "\t",
                                        " ",  "7",    "\xff", "\xc3",    "\xc2\x9b", "\u2028",
                                        "\\", "%s%n", "#",    "\u00e9",  "<script>", "name"};
    g_autoptr(GString) name = g_string_new(NULL);

    for (int i = g_rand_int_range(random, 0, 6); i > 0; i--)
        g_string_append(name, parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))]);
    return profile__text(profile, name->str);
}

/* Three operations, and three stacks of one frame and one sample. */
static struct profile *hostile_profile(GRand *random)
{
    struct profile *profile = new_profile();

    profile->target = hostile_name(profile, random);
    for (int i = 0; i < 3; i++) {
        struct missing missing = {hostile_name(profile, random), hostile_name(profile, random)};
        struct frame frame = {.name = hostile_name(profile, random), .object = missing.name};
        uint32_t thread = add_thread(profile, hostile_name(profile, random));

        add_frames(profile, thread, 1, 1)->frames[0] = profile__add_frame(profile, &frame);
        add_operation(profile, frame.name, ROLE_FUNCTION, figure__exact(1),
                      figure__absent(missing.why));
        g_array_append_val(profile->missing, missing);
        g_ptr_array_add(profile->notes, (gpointer)missing.why);
    }
    return profile;
}

static char *render_plain_text(format_writer *writer, const struct profile *profile)
{
    char *text = render(writer, profile);

    assert_true(g_utf8_validate(text, -1, NULL));
    assert_matches(text, "[\\x00-\\x09\\x0b-\\x1f\\x7f-\\x9f\\x{2028}]", false);
    return text;
}

static void on_field(void *field, size_t size, void *fields)
{
    assert_true(size == 0 || !strchr("=+-@", *(char *)field));
    ++*(unsigned *)fields;
}

static void on_row(int terminator G_GNUC_UNUSED, void *fields)
{
    assert_int_equal(*(unsigned *)fields % 5, 0);
}

static void check_csv(const struct profile *profile)
{
    g_autofree char *text = render_plain_text(csv__write, profile);
    struct csv_parser parser;
    unsigned fields = 0;

    csv_init(&parser, CSV_STRICT);
    assert_int_equal(csv_parse(&parser, text, strlen(text), on_field, on_row, &fields),
                     strlen(text));
    assert_int_equal(fields, 4 * 5);
    csv_free(&parser);
}

static void check_folded(const struct profile *profile)
{
    g_autofree char *text = render_plain_text(folded__write, profile);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    long samples = 0;

    for (char **line = lines; **line; line++) {
        assert_matches(*line, "^[^;#][^;]*;[^;]+ [1-3]$", true);
        assert_matches(*line, " [0-9]* [1-3]$", false);
        samples += strtol(strrchr(*line, ' '), NULL, 10);
    }
    assert_int_equal(samples, 3);
}

static void hostile_names_stay_text(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);

    for (int i = 0; i < 500; i++) {
        struct profile *profile = hostile_profile(random);
        g_autofree char *json = render_plain_text(json__write, profile);
        json_t *root = json_loads(json, 0, NULL);

        assert_true(json_is_string(json_object_get(root, "target")));
        json_decref(root);
        g_free(render_plain_text(report__write, profile));
        check_csv(profile);
        check_folded(profile);
        profile__free(profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_report_keeps_the_shape_that_scripts_read),
        cmocka_unit_test(the_summary_falls_back_to_send_calls),
        cmocka_unit_test(the_csv_leaves_unknown_fields_empty),
        cmocka_unit_test(the_json_tells_kinds_apart),
        cmocka_unit_test(folded_lines_are_merged_sorted_and_labelled),
        cmocka_unit_test(many_stacks_are_neither_lost_nor_merged),
        cmocka_unit_test(hostile_names_stay_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
