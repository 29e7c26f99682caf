/* A comparison as text and as Markdown. */
#include "output/comparison.h"

#include <math.h>

#include "output/runs.h"
#include "output/text.h"

enum {
    LABEL,
    BASE,
    NEW,
    RATIO,
    INTERVAL,
    VERDICT,
    CELLS
};

static const char *const verdicts[VERDICT_KINDS] = {
    [VERDICT_FINE] = "fine",
    [VERDICT_BETTER] = "better",
    [VERDICT_REGRESSION] = "REGRESSION",
    [VERDICT_UNCLEAR] = "cannot tell",
    [VERDICT_UNKNOWN] = "no value",
    [VERDICT_VANISHED] = "vanished",
    [VERDICT_NEW] = "new",
    [VERDICT_NONE] = "",
};

static char **cells_of(const struct change *change)
{
    char **cells = g_new0(char *, CELLS + 1);
    struct figure ratio = change->ratio;

    cells[LABEL] = runs__label(change->metric, change->name);
    cells[BASE] = runs__typical(change->base);
    cells[NEW] = runs__typical(change->new);
    cells[RATIO] = figure__known(ratio) ? g_strdup_printf("%.3f", ratio.value) : g_strdup("");
    if (ratio.kind != FIGURE_ESTIMATE)
        cells[INTERVAL] = g_strdup("");
    else if (isinf(ratio.high) && ratio.low <= 0)
        cells[INTERVAL] = g_strdup("needs --runs");
    else
        cells[INTERVAL] = g_strdup_printf("%.2f to %.2f", ratio.low, ratio.high);
    cells[VERDICT] = g_strdup(verdicts[change->verdict]);
    return cells;
}

/* The last line of the text and of the Markdown. */
static char *comparison__result(const struct comparison *comparison)
{
    const unsigned *counts = comparison->verdicts;
    GString *text = g_string_new(NULL);

    if (comparison->why)
        g_string_printf(text, "Cannot compare: %s.", comparison->why);
    else if (counts[VERDICT_REGRESSION])
        g_string_printf(text, "Regression in %u of the figures, past the tolerance of %g.",
                        counts[VERDICT_REGRESSION], comparison->tolerance);
    else
        g_string_printf(text, "No regression found past the tolerance of %g.",
                        comparison->tolerance);
    if (counts[VERDICT_VANISHED])
        g_string_append_printf(text, " Vanished: %u.", counts[VERDICT_VANISHED]);
    if (counts[VERDICT_UNCLEAR] && !comparison->why)
        g_string_append_printf(text,
                               " The data cannot tell for %u; more or longer runs would help.",
                               counts[VERDICT_UNCLEAR]);
    return g_string_free(text, false);
}

void comparison__write_text(const struct comparison *comparison, FILE *out)
{
    static const char *const headings[] = {"<figure",  "base",     "new", "ratio",
                                           "interval", "<verdict", NULL};
    g_autofree char *result = comparison__result(comparison);
    struct table *table = table__new(headings);
    struct reasons *reasons = reasons__new();

    for (guint i = 0; i < comparison->changes->len; i++) {
        const struct change *change = &g_array_index(comparison->changes, struct change, i);
        g_auto(GStrv) cells = cells_of(change);

        for (int cell = 0; cell < CELLS; cell++)
            table__add(table, cells[cell]);
        if (change->verdict == VERDICT_UNKNOWN)
            reasons__add(reasons, cells[LABEL], change->ratio.why);
    }
    table__write(table, NULL, out);
    reasons__write(reasons, "Why Values Are Missing", out);
    fputc('\n', out);
    for (guint i = 0; i < comparison->notes->len; i++)
        text__paragraph(out, "Note: ", comparison->notes->pdata[i]);
    fprintf(out, "%s\n", result);
    reasons__free(reasons);
    table__free(table);
}

/*
 * Only a code span keeps a code host from making links of @name, #1 and addresses. Its fence is
 * longer than any run of backticks in it, and a table needs its bars escaped even there.
 */
static void write_code(const char *text, FILE *out)
{
    g_autofree char *printable = text__printable(text);
    g_autoptr(GString) code = g_string_new(printable);
    g_autofree char *fence = NULL;
    size_t longest = 0, run = 0;

    for (const char *at = printable; *at; at++) {
        run = *at == '`' ? run + 1 : 0;
        longest = MAX(longest, run);
    }
    fence = g_strnfill(longest + 1, '`');
    /* Renderers disagree on whether a backslash before the bar's own undoes it. */
    g_string_replace(code, "\\|", "\\x5c|", 0);
    g_string_replace(code, "|", "\\|", 0);
    fprintf(out, longest ? "%s %s %s" : "%s%s%s", fence, code->str, fence);
}

static void write_markdown_row(const struct change *change, FILE *out)
{
    g_autofree char *what = runs__label(change->metric, "");
    const char *bold = change->verdict == VERDICT_REGRESSION ? "**" : "";
    g_auto(GStrv) cells = cells_of(change);

    fputs("| ", out);
    if (*change->name) {
        write_code(change->name, out);
        fputc(' ', out);
    }
    fprintf(out, "%s | %s | %s | %s | %s | %s%s%s |\n", what, cells[BASE], cells[NEW], cells[RATIO],
            cells[INTERVAL], bold, cells[VERDICT], bold);
}

void comparison__write_markdown(const struct comparison *comparison, FILE *out)
{
    g_autofree char *result = comparison__result(comparison);

    fprintf(out, "**%s**\n\n", result);
    fputs("| Figure | Base | New | Ratio | Interval | Verdict |\n|---|--:|--:|--:|--:|---|\n", out);
    for (guint i = 0; i < comparison->changes->len; i++)
        write_markdown_row(&g_array_index(comparison->changes, struct change, i), out);
    fputc('\n', out);
    for (guint i = 0; i < comparison->notes->len; i++)
        fprintf(out, "- %s\n", (const char *)comparison->notes->pdata[i]);
}
