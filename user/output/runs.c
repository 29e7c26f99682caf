/* The summary of runs. docs/comparing.md describes its three forms. */
#include "output/runs.h"

#include "output/json.h"
#include "output/text.h"
#include "output/wording.h"

#define MEBIBYTE 1048576.0
#define DIGITS JSON_REAL_PRECISION(12)

char *runs__label(enum metric metric, const char *name)
{
    static const char *const words[METRIC_KINDS] = {
        [METRIC_WALL] = "wall time",     [METRIC_CPU] = "CPU time",
        [METRIC_PEAK] = "peak memory",   [METRIC_CROWDING] = "other work on the machine",
        [METRIC_COUNT] = "count",        [METRIC_CYCLES] = "cycles/op",
        [METRIC_FUNCTION] = "self time", [METRIC_LOAD] = "self time/s",
    };

    return g_strconcat(name, *name ? " " : "", words[metric], NULL);
}

char *runs__value(enum metric metric, double value, bool estimated)
{
    struct figure figure = estimated ? figure__estimate(value, value, value) : figure__exact(value);

    switch (metric) {
    case METRIC_PEAK:
        return wording__number(figure__scale(figure, 1 / MEBIBYTE), 1, "MiB");
    case METRIC_CROWDING:
        return wording__percent(figure);
    case METRIC_COUNT:
        return wording__number(figure, 0, "");
    case METRIC_CYCLES:
        return wording__number(figure, 1, "");
    default:
        return wording__time(figure);
    }
}

char *runs__typical(const struct series *series)
{
    if (!series || !series->runs)
        return g_strdup(series ? "n/a" : "-");
    return runs__value(series->metric, series->spread.trimmed.value, series->doubt > 0);
}

static void add_row(struct table *table, const struct series *series)
{
    const struct spread *spread = &series->spread;
    const double values[] = {spread->mean, spread->min, spread->p95, spread->p99};

    table__take(table, runs__label(series->metric, series->name));
    table__take(table, g_strdup_printf("%u", series->runs));
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        table__take(table, series->runs ? runs__value(series->metric, values[i], series->doubt > 0)
                                        : g_strdup("n/a"));
    table__take(table, series->runs > 1 && spread->mean > 0
                           ? g_strdup_printf("%.1f%%", 100 * spread->deviation / spread->mean)
                           : g_strdup("n/a"));
}

void runs__write_text(const struct digest *digest, FILE *out)
{
    static const char *const headings[] = {"<figure", "runs", "mean",      "min",
                                           "p95",     "p99",  "variation", NULL};
    struct table *table = table__new(headings);
    struct reasons *reasons = reasons__new();

    for (guint i = 0; i < digest->series->len; i++) {
        const struct series *series = digest->series->pdata[i];
        g_autofree char *label = runs__label(series->metric, series->name);

        if (metric__is_function(series->metric))
            continue;
        add_row(table, series);
        if (series->why)
            reasons__add(reasons, label, series->why);
    }
    table__write(table, "Runs", out);
    if (digest->failed)
        fprintf(out, "  Failed runs: %u\n", digest->failed);
    for (guint i = 0; i < digest->notes->len; i++)
        text__paragraph(out, "  Note: ", digest->notes->pdata[i]);
    reasons__write(reasons, "Why Runs Lack Figures", out);
    reasons__free(reasons);
    table__free(table);
}

static json_t *series_json(const struct series *series)
{
    const struct spread *spread = &series->spread;
    json_t *object = json_pack("{ss so si so}", "metric", metric__key(series->metric), "name",
                               json__text(*series->name ? series->name : NULL), "runs",
                               series->runs, "why", json__text(series->why));

    if (series->runs)
        json_object_update_new(object,
                               json_pack("{ss sf sf sf sf sf}", "kind",
                                         series->doubt > 0 ? "estimate" : "exact", "mean",
                                         spread->mean, "min", spread->min, "p95", spread->p95,
                                         "p99", spread->p99, "max", spread->max));
    if (series->runs > 1 && spread->mean > 0)
        json_object_update_new(object, json_pack("{sf sf}", "stddev", spread->deviation,
                                                 "variation", spread->deviation / spread->mean));
    return object;
}

static json_t *series_row(const struct series *series)
{
    const struct spread *spread = &series->spread;

    if (!series->runs)
        return json_pack("[s o i o]", metric__key(series->metric), json__text(series->name), 0,
                         json__text(series->why));
    return json_pack("[s o i o ffffff fff f]", metric__key(series->metric),
                     json__text(series->name), series->runs, json__text(series->why), spread->mean,
                     spread->deviation, spread->min, spread->p95, spread->p99, spread->max,
                     spread->trimmed.value, spread->trimmed.error, spread->trimmed.freedom,
                     series->doubt);
}

static json_t *digest_json(const struct digest *digest, json_t *(*describe)(const struct series *))
{
    json_t *figures = json_array(), *notes = json_array();

    for (guint i = 0; i < digest->series->len; i++) {
        const struct series *series = digest->series->pdata[i];

        if (!metric__is_function(series->metric))
            json_array_append_new(figures, describe(series));
    }
    for (guint i = 0; i < digest->notes->len; i++)
        json_array_append_new(notes, json__text(digest->notes->pdata[i]));
    return json_pack("{si si so so}", "count", digest->runs, "failed", digest->failed, "notes",
                     notes, "figures", figures);
}

void runs__write(const struct profile *profile, FILE *out)
{
    struct digest *digest = profile->runs->len ? digest__of(profile) : NULL;

    if (digest)
        runs__write_text(digest, out);
    digest__free(digest);
}

json_t *runs__json(const struct profile *profile)
{
    struct digest *digest = profile->runs->len ? digest__of(profile) : NULL;
    json_t *json = digest ? digest_json(digest, series_json) : json_null();

    digest__free(digest);
    return json;
}

void runs__write_json(const struct digest *digest, FILE *out)
{
    json_t *root = json_pack("{so so}", "target", json__text(digest->target), "runs",
                             digest_json(digest, series_json));

    json_dumpf(root, out, JSON_INDENT(1) | JSON_ENSURE_ASCII | DIGITS);
    fputc('\n', out);
    json_decref(root);
}

void runs__write_compact(const struct digest *digest, FILE *out)
{
    /* The first key makes every line start with the same letters. */
    json_t *root =
        json_pack("{si so si so}", "aeprof", DIGEST_VERSION, "target", json__text(digest->target),
                  "origin", digest->origin, "runs", digest_json(digest, series_row));
    g_autofree char *text = json_dumps(root, JSON_COMPACT | DIGITS);
    g_autofree char *line = g_base64_encode((const guchar *)text, strlen(text));

    fprintf(out, "%s\n", line);
    json_decref(root);
}
