/* Families and series are kept in order of their names, so two scrapes are easy to compare. */
#include "serve/registry.h"

#include <math.h>

#include "output/text.h"

struct series {
    bool hidden;
    double value;     /* of a histogram, its sum */
    double buckets[]; /* one for each bound and one for the rest; not cumulative */
};

struct registry {
    GTree *families; /* struct family -> a GTree from the labels, as written, to struct series */
};

static gint compare_families(gconstpointer left, gconstpointer right, gpointer unused G_GNUC_UNUSED)
{
    return strcmp(((const struct family *)left)->name, ((const struct family *)right)->name);
}

static gint compare_texts(gconstpointer left, gconstpointer right, gpointer unused G_GNUC_UNUSED)
{
    return strcmp(left, right);
}

struct registry *registry__new(void)
{
    struct registry *registry = g_new(struct registry, 1);

    registry->families =
        g_tree_new_full(compare_families, NULL, NULL, (GDestroyNotify)g_tree_unref);
    return registry;
}

void registry__free(struct registry *registry)
{
    if (!registry)
        return;
    g_tree_unref(registry->families);
    g_free(registry);
}

/* Each is followed by a comma. */
static char *write_labels(const struct family *family, struct labels labels)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < REGISTRY_MAX_LABELS && family->labels[i]; i++) {
        g_autofree char *printable = text__printable(labels.values[i]);
        g_autoptr(GString) value = g_string_new(printable);

        g_string_replace(value, "\\", "\\\\", 0);
        g_string_replace(value, "\"", "\\\"", 0);
        g_string_append_printf(text, "%s=\"%s\",", family->labels[i], value->str);
    }
    return g_string_free(text, false);
}

static struct series *show(struct registry *registry, const struct family *family,
                           struct labels labels)
{
    g_autofree char *key = write_labels(family, labels);
    GTree *members = g_tree_lookup(registry->families, family);
    struct series *series;

    if (!members) {
        members = g_tree_new_full(compare_texts, NULL, g_free, g_free);
        g_tree_insert(registry->families, (void *)family, members);
    }
    series = g_tree_lookup(members, key);
    if (!series) {
        series = g_malloc0(sizeof(*series) + (family->bounds + 1) * sizeof(double));
        g_tree_insert(members, g_steal_pointer(&key), series);
    }
    series->hidden = false;
    return series;
}

void registry__add(struct registry *registry, const struct family *family, struct labels labels,
                   double amount)
{
    show(registry, family, labels)->value += amount;
}

void registry__set(struct registry *registry, const struct family *family, struct labels labels,
                   double value)
{
    show(registry, family, labels)->value = value;
}

static double bound(const struct family *family, unsigned bucket)
{
    return bucket < family->bounds ? ldexp(family->first_bound, (int)bucket) : INFINITY;
}

void registry__observe(struct registry *registry, const struct family *family, struct labels labels,
                       double value, double times)
{
    unsigned bucket = 0;

    while (value > bound(family, bucket))
        bucket++;
    show(registry, family, labels)->buckets[bucket] += times;
}

void registry__hide(struct registry *registry, const struct family *family, struct labels labels)
{
    g_autofree char *key = write_labels(family, labels);
    GTree *members = g_tree_lookup(registry->families, family);
    struct series *series = members ? g_tree_lookup(members, key) : NULL;

    if (series)
        series->hidden = true;
}

void registry__zero(struct registry *registry)
{
    for (GTreeNode *members = g_tree_node_first(registry->families); members;
         members = g_tree_node_next(members)) {
        const struct family *family = g_tree_node_key(members);

        for (GTreeNode *member = g_tree_node_first(g_tree_node_value(members)); member;
             member = g_tree_node_next(member)) {
            struct series *series = g_tree_node_value(member);

            series->value = 0;
            memset(series->buckets, 0, (family->bounds + 1) * sizeof(double));
        }
    }
}

/* Fifteen digits hide rounding, and a whole number is written in full. */
static const char *number_text(char text[G_ASCII_DTOSTR_BUF_SIZE], double number)
{
    if (isinf(number))
        return "+Inf";
    return g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE,
                           number == floor(number) ? "%.19g" : "%.15g", number);
}

static void write_line(GString *text, const struct family *family, const char *suffix,
                       const char *labels, double value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append_printf(text, "%s%s", family->name, suffix);
    if (*labels)
        g_string_append_printf(text, "{%.*s}", (int)strlen(labels) - 1, labels);
    g_string_append_printf(text, " %s\n", number_text(number, value));
}

static void write_histogram(GString *text, const struct family *family, const char *labels,
                            const struct series *series)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    double count = 0;

    for (unsigned i = 0; i <= family->bounds; i++) {
        g_autofree char *bounded =
            g_strdup_printf("%sle=\"%s\",", labels, number_text(number, bound(family, i)));

        count += series->buckets[i];
        write_line(text, family, "_bucket", bounded, count);
    }
    write_line(text, family, "_sum", labels, series->value);
    write_line(text, family, "_count", labels, count);
}

GBytes *registry__text(const struct registry *registry)
{
    static const char *const types[] = {"counter", "gauge", "histogram"};
    GString *text = g_string_new(NULL);

    for (GTreeNode *members = g_tree_node_first(registry->families); members;
         members = g_tree_node_next(members)) {
        const struct family *family = g_tree_node_key(members);

        g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                               family->name, types[family->type]);
        for (GTreeNode *member = g_tree_node_first(g_tree_node_value(members)); member;
             member = g_tree_node_next(member)) {
            const struct series *series = g_tree_node_value(member);

            if (series->hidden)
                continue;
            if (family->type == FAMILY_HISTOGRAM)
                write_histogram(text, family, g_tree_node_key(member), series);
            else
                write_line(text, family, "", g_tree_node_key(member), series->value);
        }
    }
    return g_string_free_to_bytes(text);
}
