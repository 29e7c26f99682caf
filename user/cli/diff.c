/* `aeprof diff`: the regression gate. */
#include <errno.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/destination.h"
#include "input/source.h"
#include "output/comparison.h"

#define DEFAULT_TOLERANCE 1.10
#define MAX_TOLERANCE 1000

static const struct syntax syntax = {
    .name = "aeprof diff",
    .operands = "BASE NEW",
    .summary =
        "Compares two recordings, compact lines or CSVs, and fails on a change that is past\n"
        "both the tolerance and the noise.",
    .epilogue = "A FILE of - is standard output; the table then goes to standard error.\n"
                "The exit status is 0 if all is fine, 1 for a regression, 2 if it cannot compare.",
};

enum {
    SVG,
    MARKDOWN,
    TEXT,
    OUTPUTS
};

struct diff {
    char *tolerance, *paths[OUTPUTS];
    gboolean quiet;
    struct destination *destinations[OUTPUTS];
    struct source base, new;
    struct comparison *comparison;
};

static void write_svg(const void *subject, FILE *out)
{
    const struct diff *diff = subject;

    comparison__write_flames(diff->base.profile, diff->new.profile, out);
}

static void write_markdown(const void *diff, FILE *out)
{
    comparison__write_markdown(((const struct diff *)diff)->comparison, out);
}

static void write_text(const void *diff, FILE *out)
{
    comparison__write_text(((const struct diff *)diff)->comparison, out);
}

static bool open_outputs(struct diff *diff, GError **error)
{
    struct destination **opened = diff->destinations;
    const char *text = "-";

    for (int i = 0; i < TEXT; i++) {
        if (diff->paths[i] && !(opened[i] = destination__open(diff->paths[i], error)))
            return false;
        if (opened[i] && destination__descriptor(opened[i]) == STDOUT_FILENO)
            text = "/dev/stderr";
    }
    if (opened[SVG] && opened[MARKDOWN] && destination__clashes(opened[SVG], opened[MARKDOWN]))
        return fail(error, EINVAL,
                    "--svg and --markdown would both write to %s; give each its own file",
                    diff->paths[SVG]);
    return diff->quiet || (opened[TEXT] = destination__open(text, error));
}

static bool can_draw(const struct diff *diff)
{
    return diff->base.profile && diff->new.profile &&g_strcmp0(diff->base.profile->event.name,
                                                               diff->new.profile->event.name) == 0;
}

static bool compare(struct diff *diff, char *const *operands, GError **error)
{
    static any_writer *const writers[OUTPUTS] = {write_svg, write_markdown, write_text};
    double tolerance = DEFAULT_TOLERANCE;

    if (!operands || g_strv_length((char **)operands) != 2)
        return fail(error, EINVAL, "diff compares two files; give BASE and NEW, or see --help");
    if (!arguments__decimal("--tolerance", diff->tolerance, 1, MAX_TOLERANCE, &tolerance, error) ||
        !source__read(&diff->base, operands[0], error) ||
        !source__read(&diff->new, operands[1], error))
        return false;
    if (diff->paths[SVG] && !can_draw(diff))
        return fail(error, EINVAL,
                    "--svg needs the stacks of two recordings of one event; leave it out");
    if (!open_outputs(diff, error))
        return false;
    diff->comparison = comparison__new(diff->base.digest, diff->new.digest, tolerance);
    for (int i = 0; i < OUTPUTS; i++)
        if (diff->destinations[i] &&
            !destination__write_any(diff->destinations[i], writers[i], diff, error))
            return false;
    return !diff->comparison->why || !diff->quiet ||
           fail(error, EINVAL, "cannot compare: %s", diff->comparison->why);
}

int diff__main(int argc G_GNUC_UNUSED, char **argv)
{
    g_auto(GStrv) arguments = g_strdupv(argv);
    g_auto(GStrv) operands = NULL;
    g_autoptr(GError) error = NULL;
    struct diff diff = {0};
    const GOptionEntry options[] = {
        {"tolerance", 0, 0, G_OPTION_ARG_FILENAME, &diff.tolerance,
         "The highest ratio of new to base that is fine (" G_STRINGIFY(DEFAULT_TOLERANCE) ")",
         "RATIO"},
        {"svg", 0, 0, G_OPTION_ARG_FILENAME, &diff.paths[SVG], "Write a differential flame graph",
         "FILE"},
        {"markdown", 0, 0, G_OPTION_ARG_FILENAME, &diff.paths[MARKDOWN],
         "Write the table as Markdown, for a pull request", "FILE"},
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &diff.quiet, "Print no table, only errors", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, NULL},
        {0},
    };
    const GOptionEntry *const tables[] = {options, NULL};
    enum outcome outcome = OUTCOME_CANNOT_COMPARE;

    if (arguments__parse(&syntax, tables, &arguments, &error) && compare(&diff, operands, &error))
        outcome = diff.comparison->outcome;
    else
        console__fail(error);
    for (int i = 0; i < OUTPUTS; i++) {
        destination__free(diff.destinations[i]);
        g_free(diff.paths[i]);
    }
    comparison__free(diff.comparison);
    source__clear(&diff.base);
    source__clear(&diff.new);
    g_free(diff.tolerance);
    return outcome;
}
