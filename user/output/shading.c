/* Finds the function of each frame, and ranks the functions by their own samples. */
#include "output/shading.h"

static const struct function_profile *function_at(const struct views *views, guint index)
{
    return &g_array_index(views->functions, struct function_profile, index);
}

static gint by_value(gconstpointer left, gconstpointer right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* The different numbers of self samples, rising. */
static GArray *distinct_costs(const struct views *views)
{
    GArray *costs = g_array_new(false, false, sizeof(uint64_t));
    guint kept = 0;

    for (guint i = 0; i < views->functions->len; i++)
        g_array_append_val(costs, function_at(views, i)->self_samples);
    g_array_sort(costs, by_value);
    for (guint i = 0; i < costs->len; i++)
        if (!kept || g_array_index(costs, uint64_t, i) != g_array_index(costs, uint64_t, kept - 1))
            g_array_index(costs, uint64_t, kept++) = g_array_index(costs, uint64_t, i);
    return g_array_set_size(costs, kept);
}

static void clear_shade(gpointer shade)
{
    g_free(((struct shade *)shade)->label);
}

GArray *shading__of(const struct views *views)
{
    const GArray *frames = views->profile->frames;
    GArray *shades = g_array_sized_new(false, false, sizeof(struct shade), frames->len);
    g_autoptr(GArray) costs = distinct_costs(views);
    g_autoptr(GHashTable) user = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) kernel = g_hash_table_new(g_str_hash, g_str_equal);

    g_array_set_clear_func(shades, clear_shade);
    for (guint i = 0; i < views->functions->len; i++)
        g_hash_table_insert(function_at(views, i)->kernel ? kernel : user,
                            (gpointer)function_at(views, i)->name, GUINT_TO_POINTER(i + 1));
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = &g_array_index(frames, struct frame, i);
        guint found =
            GPOINTER_TO_UINT(g_hash_table_lookup(frame->kernel ? kernel : user, frame->name));
        struct shade shade = {g_strconcat(frame->name, frame->kernel ? " [k]" : "", NULL),
                              found ? found - 1 : NO_FUNCTION, 0};
        guint rank;

        if (found && costs->len > 1 &&
            g_array_binary_search(costs, &function_at(views, found - 1)->self_samples, by_value,
                                  &rank))
            shade.heat = (double)rank / (costs->len - 1);
        g_array_append_val(shades, shade);
    }
    return shades;
}
