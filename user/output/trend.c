/* The trend, in the terminal and as SVG. */
#include "output/trend.h"

#include <math.h>

#include "output/runs.h"
#include "output/text.h"

enum {
    BAR_WIDTH = 30,
    /* The picture, in pixels. */
    PAGE_WIDTH = 960,
    PANEL_HEIGHT = 230,
    PLOT_LEFT = 110,
    PLOT_WIDTH = 810,
    PLOT_TOP = 40,
    PLOT_HEIGHT = 120,
    MOST_LABELS = 30,
    LABEL_LETTERS = 18,
};

/* A digest whose series only name the figures to show, each once, in the order of appearance. */
static struct digest *subjects_of(const struct trend *trend)
{
    struct digest *subjects = digest__new();

    for (unsigned job = 0; job < trend->count; job++) {
        for (guint i = 0; i < trend->digests[job]->series->len; i++) {
            const struct series *series = trend->digests[job]->series->pdata[i];
            struct series *subject;

            if (!series->runs || metric__is_function(series->metric) ||
                series->metric == METRIC_CROWDING)
                continue;
            subject = digest__series(subjects, series->metric, series->name);
            subject->spread.max = fmax(subject->spread.max, series->spread.max);
        }
    }
    return subjects;
}

static const struct series *find(const struct trend *trend, unsigned job,
                                 const struct series *subject)
{
    return digest__find(trend->digests[job], subject->metric, subject->name);
}

/* Its place on an axis from 0 to the subject's highest run. */
static double height_of(double value, const struct series *subject)
{
    return subject->spread.max > 0 ? fmin(value / subject->spread.max, 1) : 0;
}

static void write_table(const struct trend *trend, const struct series *subject, FILE *out)
{
    static const char *const headings[] = {"<job", "value", "variation", "to first", "<plot", NULL};
    g_autofree char *title = runs__label(subject->metric, subject->name);
    struct table *table = table__new(headings);
    double first = 0;

    for (unsigned job = 0; job < trend->count; job++) {
        const struct series *series = find(trend, job, subject);
        double value = series && series->runs ? series->spread.trimmed.value : 0;

        first = first > 0 ? first : value;
        table__add(table, trend->names[job]);
        table__take(table, runs__typical(series));
        table__take(table, series && value > 0 && series->runs > 1
                               ? g_strdup_printf("%.1f%%", 100 * series->spread.deviation /
                                                               series->spread.mean)
                               : g_strdup(""));
        table__take(table, value > 0 ? g_strdup_printf("%.3f", value / first) : g_strdup(""));
        table__take(table, g_strnfill(lround(BAR_WIDTH * height_of(value, subject)), '#'));
    }
    table__write(table, title, out);
    table__free(table);
}

void trend__write_text(const struct trend *trend, FILE *out)
{
    struct digest *subjects = subjects_of(trend);

    for (guint i = 0; i < subjects->series->len; i++)
        write_table(trend, subjects->series->pdata[i], out);
    digest__free(subjects);
}

/* Only its last `letters` letters, since the names of jobs tend to differ at the end. */
static char *markup(const char *text, long letters)
{
    g_autofree char *printable = text__printable(text);
    long excess = g_utf8_strlen(printable, -1) - letters;

    return g_markup_printf_escaped("%s%s", excess > 0 ? "..." : "",
                                   g_utf8_offset_to_pointer(printable, MAX(excess, 0)));
}

static double x_of(const struct trend *trend, unsigned job)
{
    return PLOT_LEFT + PLOT_WIDTH * (job + 0.5) / trend->count;
}

static double y_of(double value, const struct series *subject)
{
    return PLOT_TOP + PLOT_HEIGHT * (1 - height_of(value, subject));
}

static void write_axes(const struct trend *trend, const struct series *subject, FILE *out)
{
    for (int half = 0; half <= 2; half++) {
        double value = subject->spread.max * half / 2, y = y_of(value, subject);
        g_autofree char *words = runs__value(subject->metric, value, false);

        fprintf(out, "<path class=\"grid\" d=\"M%d %.1fh%d\"/>", PLOT_LEFT, y, PLOT_WIDTH);
        fprintf(out, "<text x=\"%d\" y=\"%.1f\">%s</text>\n", PLOT_LEFT - 8, y + 4, words);
    }
    for (unsigned job = 0; job < trend->count; job += (trend->count - 1) / MOST_LABELS + 1) {
        g_autofree char *name = markup(trend->names[job], LABEL_LETTERS);

        fprintf(out, "<text transform=\"translate(%.1f %d) rotate(-25)\">%s</text>\n",
                x_of(trend, job) + 6, PLOT_TOP + PLOT_HEIGHT + 16, name);
    }
}

/* A job without the figure breaks the line. A whisker spans a job's runs. */
static void write_points(const struct trend *trend, const struct series *subject, FILE *out)
{
    double last_y = NAN;

    for (unsigned job = 0; job < trend->count; job++) {
        const struct series *series = find(trend, job, subject);
        g_autofree char *name = markup(trend->names[job], G_MAXINT);
        g_autofree char *value = runs__typical(series);
        double x = x_of(trend, job), y = NAN;

        if (series && series->runs) {
            y = y_of(series->spread.trimmed.value, subject);
            if (!isnan(last_y))
                fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\"/>", x_of(trend, job - 1), last_y, x,
                        y);
            fprintf(out, "<path class=\"range\" d=\"M%.1f %.1fV%.1f\"/>", x,
                    y_of(series->spread.min, subject), y_of(series->spread.max, subject));
            fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\"><title>%s: %s</title></circle>\n",
                    x, y, name, value);
        }
        last_y = y;
    }
}

void trend__write_svg(const struct trend *trend, FILE *out)
{
    struct digest *subjects = subjects_of(trend);

    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n"
            "<title>aeprof trend</title>\n"
            "<style>text{font:11px sans-serif;fill:#444;text-anchor:end}"
            ".title{font:bold 14px sans-serif;fill:#111;text-anchor:start}"
            "path{stroke:#2563eb;stroke-width:2}.grid{stroke:#ddd;stroke-width:1}"
            ".range{stroke-width:6;opacity:.3}circle{fill:#2563eb}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            PAGE_WIDTH, PANEL_HEIGHT * subjects->series->len);
    for (guint i = 0; i < subjects->series->len; i++) {
        const struct series *subject = subjects->series->pdata[i];
        g_autofree char *label = runs__label(subject->metric, subject->name);
        g_autofree char *title = markup(label, G_MAXINT);

        fprintf(out, "<g transform=\"translate(0 %u)\">\n", PANEL_HEIGHT * i);
        fprintf(out, "<text class=\"title\" x=\"16\" y=\"22\">%s</text>\n", title);
        write_axes(trend, subject, out);
        write_points(trend, subject, out);
        fputs("</g>\n", out);
    }
    fputs("</svg>\n", out);
    digest__free(subjects);
}
