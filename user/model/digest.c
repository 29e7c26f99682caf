/* Sums up the runs of a profile. */
#include "model/digest.h"

#include <math.h>

/* A 95% interval is this many standard errors wide. */
#define INTERVAL_WIDTH 3.92

const char *metric__key(enum metric metric)
{
    static const char *const keys[METRIC_KINDS] = {
        [METRIC_WALL] = "wall_ns",     [METRIC_CPU] = "cpu_ns",
        [METRIC_PEAK] = "peak_bytes",  [METRIC_CROWDING] = "other_load",
        [METRIC_COUNT] = "count",      [METRIC_CYCLES] = "avg_cycles",
        [METRIC_FUNCTION] = "self_ns", [METRIC_LOAD] = "self_ns_per_second",
    };

    return (unsigned)metric < METRIC_KINDS ? keys[metric] : NULL;
}

bool metric__is_function(enum metric metric)
{
    return metric == METRIC_FUNCTION || metric == METRIC_LOAD;
}

static guint hash_series(gconstpointer key)
{
    const struct series *series = key;

    return g_str_hash(series->name) + series->metric;
}

static gboolean same_series(gconstpointer left, gconstpointer right)
{
    const struct series *a = left, *b = right;

    return a->metric == b->metric && g_str_equal(a->name, b->name);
}

struct digest *digest__new(void)
{
    struct digest *digest = g_new0(struct digest, 1);

    digest->target = "";
    digest->series = g_ptr_array_new_with_free_func(g_free);
    digest->notes = g_ptr_array_new();
    digest->index = g_hash_table_new(hash_series, same_series);
    digest->texts = g_string_chunk_new(1024);
    return digest;
}

void digest__free(struct digest *digest)
{
    if (!digest)
        return;
    g_hash_table_unref(digest->index);
    g_ptr_array_unref(digest->series);
    g_ptr_array_unref(digest->notes);
    g_string_chunk_free(digest->texts);
    g_free(digest);
}

const char *digest__text(struct digest *digest, const char *text)
{
    return text ? g_string_chunk_insert_const(digest->texts, text) : NULL;
}

struct series *digest__find(const struct digest *digest, enum metric metric, const char *name)
{
    return g_hash_table_lookup(digest->index,
                               &(struct series){.metric = metric, .name = name ? name : ""});
}

struct series *digest__series(struct digest *digest, enum metric metric, const char *name)
{
    struct series *series = digest__find(digest, metric, name);

    if (series)
        return series;
    series = g_new0(struct series, 1);
    series->metric = metric;
    series->name = digest__text(digest, name ? name : "");
    g_ptr_array_add(digest->series, series);
    g_hash_table_add(digest->index, series);
    return series;
}

/* `values` maps each series to an array of doubles. `doubt` gathers variances for now. */
static void take(struct digest *digest, const struct run_value *entry, GHashTable *values)
{
    struct series *series = digest__series(digest, entry->metric, entry->name);
    struct figure figure = entry->value;

    if (!figure__known(figure) || !isfinite(figure.value)) {
        series->why = digest__text(digest, figure.why);
        return;
    }
    figure.value = fmax(figure.value, 0); /* no metric is below, whatever a recording says */
    if (!series->runs++)
        g_hash_table_insert(values, series, g_array_new(false, true, sizeof(double)));
    g_array_append_val(g_hash_table_lookup(values, series), figure.value);
    if (figure.kind == FIGURE_ESTIMATE)
        series->doubt += pow(
            (isfinite(figure.high) ? figure.high - figure.low : 2 * INTERVAL_WIDTH * figure.value) /
                INTERVAL_WIDTH,
            2);
}

static void finish(const struct digest *digest, struct series *series, GArray *values)
{
    /* The runs that had enough samples are the slow ones, so their mean would be too high. */
    if (series->metric == METRIC_CYCLES && series->why) {
        series->runs = 0;
        series->doubt = 0;
        return;
    }
    /* A run that lists no such function or count had none of it. */
    if (metric__is_function(series->metric) || (series->metric == METRIC_COUNT && !series->why))
        series->runs = g_array_set_size(values, MAX(values->len, digest->runs))->len;
    series->spread = statistics__spread((double *)values->data, values->len);
    series->doubt = sqrt(series->doubt) / series->runs;
}

static void note_failure(struct digest *digest, const char *how)
{
    g_autofree char *note = g_strconcat("a run ", how ? how : "failed", NULL);
    gpointer text = (gpointer)digest__text(digest, note);

    digest->failed++;
    if (!g_ptr_array_find(digest->notes, text, NULL))
        g_ptr_array_add(digest->notes, text);
}

struct digest *digest__of(const struct profile *profile)
{
    g_autoptr(GHashTable) values =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    struct digest *digest = digest__new();
    struct profile *listed = profile__new(0);

    runs__append(listed, profile);
    digest->target = digest__text(digest, profile->target);
    for (guint i = 0; i < listed->runs->len; i++) {
        const struct run_value *entry = &g_array_index(listed->runs, struct run_value, i);

        if (entry->metric == METRIC_RUN)
            digest->runs++;
        else if (entry->metric == METRIC_FAILED)
            note_failure(digest, entry->name);
        else if (metric__key(entry->metric))
            take(digest, entry, values);
    }
    for (guint i = 0; i < digest->series->len; i++) {
        struct series *series = digest->series->pdata[i];

        if (series->runs)
            finish(digest, series, g_hash_table_lookup(values, series));
    }
    profile__free(listed);
    return digest;
}
