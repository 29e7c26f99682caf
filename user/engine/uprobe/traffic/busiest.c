/* Counts the messages of the busiest actors. */
#include "engine/uprobe/traffic/busiest.h"

static guint instance__hash(const void *instance)
{
    return g_int64_hash(&((const struct instance *)instance)->address);
}

static gboolean instance__equal(const void *left, const void *right)
{
    const struct instance *a = left, *b = right;

    return a->address == b->address && a->type == b->type;
}

struct busiest *busiest__new(void)
{
    struct busiest *busiest = g_new0(struct busiest, 1);

    busiest->instances = g_hash_table_new_full(instance__hash, instance__equal, g_free, NULL);
    return busiest;
}

void busiest__free(struct busiest *busiest)
{
    if (!busiest)
        return;
    g_hash_table_unref(busiest->instances);
    g_free(busiest);
}

static uint64_t at_most(const struct instance *instance)
{
    return flux__seen(&instance->flux) + instance->doubt;
}

static int busiest_first(const void *left, const void *right)
{
    uint64_t a = at_most(*(struct instance *const *)left);
    uint64_t b = at_most(*(struct instance *const *)right);

    return (a < b) - (a > b);
}

GPtrArray *busiest__list(const struct busiest *busiest)
{
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter iterator;
    void *instance;

    g_hash_table_iter_init(&iterator, busiest->instances);
    while (g_hash_table_iter_next(&iterator, &instance, NULL))
        g_ptr_array_add(list, instance);
    g_ptr_array_sort(list, busiest_first);
    return list;
}

void busiest__keep(struct busiest *busiest, unsigned count)
{
    g_autoptr(GPtrArray) list = busiest__list(busiest);

    for (unsigned i = count; i < list->len; i++) {
        busiest->doubt = MAX(busiest->doubt, at_most(list->pdata[i]));
        g_hash_table_remove(busiest->instances, list->pdata[i]);
    }
}

struct flux *busiest__flux(struct busiest *busiest, uint64_t address, const char *type,
                           const struct flux *none)
{
    struct instance wanted = {.address = address, .type = type};
    struct instance *instance = g_hash_table_lookup(busiest->instances, &wanted);

    if (instance)
        return &instance->flux;
    if (g_hash_table_size(busiest->instances) >= BUSIEST_ROOM)
        busiest__keep(busiest, BUSIEST_ROOM / 2);
    wanted.flux = *none;
    wanted.doubt = busiest->doubt;
    instance = g_memdup2(&wanted, sizeof(wanted));
    g_hash_table_add(busiest->instances, instance);
    return &instance->flux;
}
