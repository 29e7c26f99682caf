/* The text of the live view. */
#include "output/screen.h"

#include "model/measures.h"
#include "output/format.h"
#include "output/text.h"
#include "output/wording.h"

#define HOTTEST_FUNCTIONS 30
/* So that a long name does not push the numbers off the screen. */
#define NAME_WIDTH 28

static char *rate_text(const struct profile *profile, struct figure count)
{
    return wording__rate(figure__divide(count, figure__exact(profile->seconds)));
}

static void write_facts(const struct views *views, FILE *out)
{
    const struct profile *profile = views->profile;
    const struct summary *summary = &views->summary;
    g_autofree char *rate = wording__rate(summary->observed_rate);
    g_autofree char *cycles = wording__number(summary->cycles_per_message, 1, "");
    g_autofree char *samples = wording__samples(&profile->samples);
    g_autofree char *cost = wording__cost(profile);

    fprintf(out, "Messages: %s a second, %s cycles each\n", rate, cycles);
    text__paragraph(out, "Samples:  ", samples);
    text__paragraph(out, "Cost:     ", profile->samples.kept ? cost : "n/a");
}

static void add_row(struct table *table, const struct profile *profile, const char *core,
                    const struct operation_profile *operation, const struct measures *measures)
{
    g_autofree char *name = text__printable(operation->name);
    struct figure one_cpu = figure__exact(profile->seconds * profile->cycles_per_ns * 1e9);

    table__add(table, core);
    table__take(table, g_utf8_strlen(name, -1) > NAME_WIDTH ? g_utf8_substring(name, 0, NAME_WIDTH)
                                                            : g_strdup(name));
    table__take(table, rate_text(profile, measures->count));
    table__take(table, wording__number(measures__average(measures), 1, ""));
    table__take(table, wording__percent(figure__divide(measures__cycles(measures), one_cpu)));
    table__take(table, operation->can_miss ? rate_text(profile, measures->misses) : NULL);
}

static void write_table(const struct views *views, FILE *out)
{
    static const char *const headings[] = {"core",    "<operation", " count/s", "cycles/op",
                                           "    CPU", "misses/s",   NULL};
    const struct profile *profile = views->profile;
    struct table *table = table__new(headings);

    for (guint i = 0; i < views->operations->len; i++) {
        const struct operation_profile *operation = views->operations->pdata[i];

        if (!measures__never_ran(&operation->total))
            add_row(table, profile, "all", operation, &operation->total);
    }
    for (unsigned core = 0; core < profile->core_count; core++) {
        g_autofree char *number = g_strdup_printf("%u", core);

        for (guint i = 0; i < views->operations->len; i++) {
            const struct operation_profile *operation = views->operations->pdata[i];

            if (measures__seen(&operation->cores[core]))
                add_row(table, profile, number, operation, &operation->cores[core]);
        }
    }
    if (!table__write(table, NULL, out))
        fputs("  No operation ran in this interval.\n", out);
    table__free(table);
    wording__write_gaps(views, out);
    for (guint i = 0; i < profile->notes->len; i++)
        text__paragraph(out, "Note: ", profile->notes->pdata[i]);
}

static void write_functions(const struct views *views, FILE *out)
{
    static const char *const headings[] = {"  self%", "   self", "<function", NULL};
    struct table *table = table__new(headings);

    for (guint i = 0; i < MIN(views->functions->len, HOTTEST_FUNCTIONS); i++) {
        const struct function_profile *function =
            &g_array_index(views->functions, struct function_profile, i);

        if (!function->self_samples)
            break;
        table__take(table, wording__percent(function->self_share));
        table__take(table, wording__weight(function, false));
        table__take(table, wording__function(function));
    }
    table__write(table, NULL, out);
    table__free(table);
}

static GPtrArray *lines_of(format_writer *writer, const struct views *views)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    char *text = NULL, *rest;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return lines;
    writer(views, out);
    fclose(out);
    for (rest = text; rest && *rest;)
        g_ptr_array_add(lines, g_strdup(strsep(&rest, "\n")));
    free(text);
    return lines;
}

struct screen *screen__new(const struct views *operations, const struct views *functions)
{
    struct screen *screen = g_new(struct screen, 1);

    screen->facts = lines_of(write_facts, operations);
    screen->table = lines_of(write_table, operations);
    screen->functions = lines_of(write_functions, functions);
    return screen;
}

void screen__free(struct screen *screen)
{
    if (!screen)
        return;
    g_ptr_array_unref(screen->facts);
    g_ptr_array_unref(screen->table);
    g_ptr_array_unref(screen->functions);
    g_free(screen);
}
