/* The merge rules of schema.h. */
#include "model/combine.h"

#include <math.h>

/* The two values of a field, and how much each row weighs. */
struct pair {
    void *into;
    const void *from;
    bool fresh;
    double into_weight, from_weight;
};

static struct figure larger(struct figure a, struct figure b)
{
    if (!figure__known(a) || !figure__known(b)) {
        double least = MAX(a.low, b.low);
        const char *why = figure__known(a) ? b.why : a.why;

        return least > 0 ? figure__at_least(least, why) : figure__absent(why);
    }
    if (a.kind == FIGURE_EXACT && b.kind == FIGURE_EXACT)
        return a.value > b.value ? a : b;
    return figure__estimate(MAX(a.value, b.value), MAX(a.low, b.low), MAX(a.high, b.high));
}

static struct figure mean(struct figure a, struct figure b, double share_of_b)
{
    if (!figure__known(a) || !figure__known(b))
        return figure__absent(figure__known(a) ? b.why : a.why);
    return figure__add(figure__scale(a, 1 - share_of_b), figure__scale(b, share_of_b));
}

/* A quantile of two sets together lies between those of each, and nothing says where. */
static struct figure quantile(struct figure a, struct figure b, double share_of_b)
{
    struct figure middle = mean(a, b, share_of_b);

    if (!figure__known(middle))
        return middle;
    if (middle.kind == FIGURE_EXACT && a.value == b.value)
        return a;
    return figure__estimate(middle.value, MIN(a.low, b.low), MAX(a.high, b.high));
}

static struct figure combine_figures(const struct combiner *combiner, const struct field *field,
                                     struct pair pair)
{
    struct figure a = MEMBER(struct figure, pair.into, field);
    struct figure b = MEMBER(struct figure, pair.from, field);
    bool averaged = field->rule == MERGE_MEAN || field->rule == MERGE_QUANTILE;

    if (field->rule == MERGE_CYCLES)
        b = figure__scale(b, combiner->cycle_scale);
    /* Where nothing happened, a time is rightly absent, and must not spoil the other. */
    if (pair.fresh || (pair.into_weight <= 0 && (averaged || a.kind == FIGURE_ABSENT) &&
                       field->rule != MERGE_SUM))
        return b;
    if (field->rule == MERGE_SUM)
        return figure__add(a, b);
    if (field->rule == MERGE_FIRST ||
        (pair.from_weight <= 0 && (averaged || b.kind == FIGURE_ABSENT)))
        return a;
    if (averaged)
        return (field->rule == MERGE_MEAN ? mean : quantile)(
            a, b, pair.from_weight / (pair.into_weight + pair.from_weight));
    return field->rule == MERGE_MAX ? larger(a, b) : figure__add(a, b);
}

static int64_t combine_wholes(const struct combiner *combiner, const struct field *field,
                              struct pair pair)
{
    int64_t a = field__whole(field, pair.into), b = field__whole(field, pair.from), sum;

    if (field->rule == MERGE_SAMPLES)
        b = llround(MIN((double)b * combiner->sample_scale, 0x1p62));
    if (field->rule == MERGE_SUM || field->rule == MERGE_SAMPLES)
        return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
    if (field->rule == MERGE_ALL)
        return b && (a || pair.fresh);
    if (field->rule == MERGE_BITS)
        return a | b;
    return field->rule == MERGE_MAX ? MAX(a, b) : a ?: b;
}

static double combine_reals(const struct combiner *combiner, const struct field *field,
                            struct pair pair)
{
    double a = MEMBER(double, pair.into, field), b = MEMBER(double, pair.from, field);

    if (field->rule == MERGE_CYCLES)
        return a + b * combiner->cycle_scale;
    if (field->rule == MERGE_SUM)
        return a + b;
    return field->rule == MERGE_MAX ? MAX(a, b) : a ?: b;
}

static void combine_notes(const struct combiner *combiner)
{
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    GPtrArray *notes = combiner->into->notes;

    for (unsigned i = 0; i < notes->len; i++)
        g_hash_table_add(known, notes->pdata[i]);
    for (unsigned i = 0; i < combiner->from->notes->len; i++) {
        void *note = (void *)profile__text(combiner->into, combiner->from->notes->pdata[i]);

        if (g_hash_table_add(known, note))
            g_ptr_array_add(notes, note);
    }
}

static void *same_operation(const struct profile *profile, const struct operation_profile *like)
{
    for (unsigned i = 0; i < profile->operations->len; i++) {
        struct operation_profile *operation = profile->operations->pdata[i];

        if (operation->role == like->role && g_str_equal(operation->name, like->name))
            return operation;
    }
    return NULL;
}

static void combine_cores(const struct combiner *combiner, const struct field *field,
                          struct pair pair)
{
    if (pair.fresh)
        MEMBER(void *, pair.into, field) =
            g_malloc0_n(combiner->into->core_count, field->shape->size);
    for (unsigned core = 0; core < combiner->from->core_count; core++)
        combiner__row(combiner, field->shape, field__row(field, pair.into, core),
                      field__row(field, pair.from, core), pair.fresh);
}

static void combine_optional(const struct combiner *combiner, const struct field *field,
                             struct pair pair)
{
    bool fresh = !MEMBER(void *, pair.into, field);

    if (!MEMBER(void *, pair.from, field))
        return;
    if (fresh)
        MEMBER(void *, pair.into, field) = field->shape->create();
    combiner__row(combiner, field->shape, MEMBER(void *, pair.into, field),
                  MEMBER(void *, pair.from, field), fresh);
}

static void combine(const struct combiner *combiner, const struct field *field, struct pair pair)
{
    switch (field->kind) {
    case FIELD_BOOL:
    case FIELD_INT:
    case FIELD_U32:
    case FIELD_U64:
    case FIELD_CHOICE:
        field__set_whole(field, pair.into, combine_wholes(combiner, field, pair));
        break;
    case FIELD_REAL:
        MEMBER(double, pair.into, field) = combine_reals(combiner, field, pair);
        break;
    case FIELD_TEXT:
    case FIELD_MAYBE_TEXT:
    case FIELD_COMMAND:
        if (!MEMBER(const char *, pair.into, field))
            MEMBER(const char *, pair.into, field) =
                profile__text(combiner->into, MEMBER(const char *, pair.from, field));
        break;
    case FIELD_FIGURE:
        MEMBER(struct figure, pair.into, field) = combine_figures(combiner, field, pair);
        break;
    case FIELD_STRUCT:
        combiner__row(combiner, field->shape, &MEMBER(char, pair.into, field),
                      &MEMBER(char, pair.from, field), pair.fresh);
        break;
    case FIELD_OPTIONAL:
        combine_optional(combiner, field, pair);
        break;
    case FIELD_LIST:
    case FIELD_OPERATIONS:
        g_free(combiner__list(combiner, field, pair.into, pair.from));
        break;
    case FIELD_OPERATION:
        MEMBER(void *, pair.into, field) =
            same_operation(combiner->into, MEMBER(void *, pair.from, field));
        break;
    case FIELD_NOTES:
        combine_notes(combiner);
        break;
    case FIELD_CORES:
        combine_cores(combiner, field, pair);
        break;
    case FIELD_COUNTS:
        for (size_t i = 0; i < field->length; i++)
            (&MEMBER(uint64_t, pair.into, field))[i] += (&MEMBER(uint64_t, pair.from, field))[i];
        break;
    case FIELD_FRAMES:
    case FIELD_POINTS:
    case FIELD_UNSAVED:
        break;
    }
}

void combiner__row(const struct combiner *combiner, const struct shape *shape, void *into,
                   const void *from, bool fresh)
{
    struct pair pair = {into, from, fresh, shape->weight ? shape->weight(into) : 1,
                        shape->weight ? shape->weight(from) : 1};

    FOR_EACH_FIELD (field, shape)
        if (field->rule != MERGE_APART)
            combine(combiner, field, pair);
}

/* NULL if such rows have no key. */
static char *key_of(const struct shape *shape, const void *row)
{
    GString *key = g_string_new(NULL);

    FOR_EACH_FIELD (field, shape) {
        const char *text;

        if (field->rule != MERGE_KEY)
            continue;
        if (field->kind == FIELD_OPERATION) {
            text = MEMBER(const struct operation_profile *, row, field)->name;
        } else if (field->kind == FIELD_TEXT || field->kind == FIELD_MAYBE_TEXT) {
            text = MEMBER(const char *, row, field) ?: "";
        } else {
            g_string_append_printf(key, "%" G_GINT64_FORMAT ",", field__whole(field, row));
            continue;
        }
        g_string_append_printf(key, "%zu:%s", strlen(text), text);
    }
    return g_string_free(key, !key->len);
}

uint32_t *combiner__list(const struct combiner *combiner, const struct field *list, void *into,
                         const void *from)
{
    g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t count = field__row_count(list, from, combiner->from);
    uint32_t *taken_by = g_new(uint32_t, count);
    char *key;

    field__make_list(list, into);
    for (size_t i = 0; i < field__row_count(list, into, combiner->into) &&
                       (key = key_of(list->shape, field__row(list, into, i)));
         i++)
        g_hash_table_insert(rows, key, GSIZE_TO_POINTER(i));
    for (size_t i = 0; i < count; i++) {
        void *index = GSIZE_TO_POINTER(field__row_count(list, into, combiner->into)), *known;
        bool fresh;

        key = key_of(list->shape, field__row(list, from, i));
        fresh = !key || !g_hash_table_lookup_extended(rows, key, NULL, &known);
        if (fresh)
            field__add_row(list, into);
        else
            index = known;
        if (key)
            g_hash_table_insert(rows, key, index);
        taken_by[i] = GPOINTER_TO_UINT(index);
        combiner__row(combiner, list->shape, field__row(list, into, taken_by[i]),
                      field__row(list, from, i), fresh);
    }
    return taken_by;
}
