/* Turns the waits that were seen in windows into estimates of all waits. */
#include "engine/sampler/lock_windows.h"

#include <glib.h>

struct window {
    uint64_t from_ns;
    uint32_t number;
    double scale;
    double ns, count; /* so far, before scaling */
};

/* These only call malloc to grow, so a fork finds no lock of GLib's taken. */
struct lock_windows {
    GArray *all;        /* oldest first */
    GHashTable *stacks; /* struct sample_record, by key_of */
    uint32_t opened;
};

static struct window *nth(const struct lock_windows *windows, unsigned index)
{
    return &g_array_index(windows->all, struct window, index);
}

static void *key_of(const struct window *window, const struct sample_record *record)
{
    return GSIZE_TO_POINTER((uint64_t)window->number << 32 | record->tid);
}

struct lock_windows *lock_windows__new(void)
{
    struct lock_windows *windows = g_new0(struct lock_windows, 1);

    windows->all = g_array_new(false, false, sizeof(struct window));
    windows->stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return windows;
}

void lock_windows__free(struct lock_windows *windows)
{
    if (!windows)
        return;
    g_hash_table_unref(windows->stacks);
    g_array_unref(windows->all);
    g_free(windows);
}

void lock_windows__open(struct lock_windows *windows, uint64_t from_ns, double scale)
{
    struct window window = {.from_ns = from_ns, .number = windows->opened++, .scale = scale};

    g_array_append_val(windows->all, window);
}

static gboolean is_of_window(void *key, G_GNUC_UNUSED void *record, void *window)
{
    return GPOINTER_TO_SIZE(key) >> 32 == ((const struct window *)window)->number;
}

void lock_windows__prune(struct lock_windows *windows, uint64_t time_ns)
{
    while (windows->all->len > 1 && nth(windows, 1)->from_ns < time_ns) {
        g_hash_table_foreach_remove(windows->stacks, is_of_window, nth(windows, 0));
        g_array_remove_index(windows->all, 0);
    }
}

void lock_windows__keep_stack(struct lock_windows *windows, struct sample_record *record)
{
    g_hash_table_insert(windows->stacks, key_of(nth(windows, windows->all->len - 1), record),
                        record);
}

static struct window *window_at(const struct lock_windows *windows, uint64_t time_ns)
{
    for (unsigned i = windows->all->len; i-- > 0;)
        if (nth(windows, i)->from_ns < time_ns)
            return nth(windows, i);
    return NULL;
}

/*
 * The waits of a window are seen or missed together, so its variance goes with the square of their
 * sum. Each wait adds what it adds to that square, which errs on the wide side for a single stack.
 */
static void scale_up(double *value, double *variance, double *sum, double scale)
{
    *variance = scale * *variance + scale * (scale - 1) * *value * (2 * *sum + *value);
    *sum += *value;
    *value *= scale;
}

struct sample_record *lock_windows__weigh(struct lock_windows *windows,
                                          const struct sample_record *record, bool goes_on,
                                          struct waited *waited)
{
    struct window *window = window_at(windows, record->time_ns);
    const struct sample_record *whole = record;
    struct sample_record *copy;

    if (window && record->flags & RECORD_STACK_APART)
        whole = g_hash_table_lookup(windows->stacks, key_of(window, record));
    if (!window || !whole)
        return NULL;
    if (record->flags & RECORD_BEGAN_EARLIER)
        waited->count = waited->count_variance = 0;
    scale_up(&waited->ns, &waited->variance, &window->ns, window->scale);
    scale_up(&waited->count, &waited->count_variance, &window->count, window->scale);
    copy = g_memdup2(whole, sizeof *whole + whole->stack_size);
    copy->time_ns = record->time_ns;
    copy->wait = record->wait;
    if (whole != record && !goes_on)
        g_hash_table_remove(windows->stacks, key_of(window, record));
    return copy;
}
