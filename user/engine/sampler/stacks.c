/* Aggregates samples in a tree of calls, so that paths share the frames that they begin with. */
#include "engine/sampler/stacks.h"

/* A call path: its innermost location, and the path that called it. */
struct node {
    const struct node *caller;
    const struct location *location;
};

struct tally {
    const struct node *path;
    const struct sampled_thread *thread;
    unsigned cpu;
    bool whole;
    enum activity activity;
    struct waited waited;
    uint64_t samples;
    uint64_t recent; /* those that stacks__each_recent has not given yet */
};

/* Each is a set that owns its members. */
struct stacks {
    GHashTable *locations, *nodes, *threads, *tallies;
    GPtrArray *recent; /* the tallies that have recent samples */
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
    return hash ^ hash >> 32;
}

static guint hash_location(const void *key)
{
    const struct location *location = key;

    return mix(mix(location->kind, (uintptr_t)location->binary), location->address);
}

static gboolean same_location(const void *left, const void *right)
{
    const struct location *a = left, *b = right;

    return a->address == b->address && a->binary == b->binary && a->kind == b->kind;
}

/* By the location's value, so that a known path is found without interning its locations. */
static guint hash_node(const void *key)
{
    const struct node *node = key;

    return mix(hash_location(node->location), (uintptr_t)node->caller);
}

static gboolean same_node(const void *left, const void *right)
{
    const struct node *a = left, *b = right;

    return a->caller == b->caller && same_location(a->location, b->location);
}

static guint hash_thread(const void *key)
{
    const struct sampled_thread *thread = key;

    return mix(g_str_hash(thread->name), thread->tid);
}

static gboolean same_thread(const void *left, const void *right)
{
    const struct sampled_thread *a = left, *b = right;

    return a->pid == b->pid && a->tid == b->tid && a->cgroup == b->cgroup &&
           a->uncounted == b->uncounted && g_str_equal(a->name, b->name) &&
           g_str_equal(a->process_name, b->process_name);
}

static void free_thread(void *pointer)
{
    struct sampled_thread *thread = pointer;

    g_free(thread->process_name);
    g_free(thread->name);
    g_free(thread);
}

static guint hash_tally(const void *key)
{
    const struct tally *tally = key;

    return mix(mix(mix(0, tally->cpu), (uintptr_t)tally->path), (uintptr_t)tally->thread);
}

static gboolean same_tally(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;

    return a->path == b->path && a->thread == b->thread && a->cpu == b->cpu &&
           a->whole == b->whole && a->activity == b->activity;
}

struct stacks *stacks__new(void)
{
    struct stacks *stacks = g_new0(struct stacks, 1);

    stacks->locations = g_hash_table_new_full(hash_location, same_location, g_free, NULL);
    stacks->nodes = g_hash_table_new_full(hash_node, same_node, g_free, NULL);
    stacks->threads = g_hash_table_new_full(hash_thread, same_thread, free_thread, NULL);
    stacks->tallies = g_hash_table_new_full(hash_tally, same_tally, g_free, NULL);
    stacks->recent = g_ptr_array_new();
    return stacks;
}

void stacks__free(struct stacks *stacks)
{
    if (!stacks)
        return;
    g_ptr_array_unref(stacks->recent);
    g_hash_table_destroy(stacks->tallies);
    g_hash_table_destroy(stacks->threads);
    g_hash_table_destroy(stacks->nodes);
    g_hash_table_destroy(stacks->locations);
    g_free(stacks);
}

void stacks__clear(struct stacks *stacks)
{
    g_ptr_array_set_size(stacks->recent, 0);
    g_hash_table_remove_all(stacks->tallies);
    g_hash_table_remove_all(stacks->nodes);
}

static void *add_copy(GHashTable *set, const void *value, size_t size)
{
    void *copy = g_memdup2(value, size);

    g_hash_table_add(set, copy);
    return copy;
}

static void *intern(GHashTable *set, const void *value, size_t size)
{
    void *known = g_hash_table_lookup(set, value);

    return known ? known : add_copy(set, value, size);
}

static const struct node *intern_node(struct stacks *stacks, struct node node)
{
    const struct node *known = g_hash_table_lookup(stacks->nodes, &node);

    if (known)
        return known;
    node.location = intern(stacks->locations, node.location, sizeof *node.location);
    return add_copy(stacks->nodes, &node, sizeof node);
}

static const struct sampled_thread *intern_thread(struct stacks *stacks,
                                                  struct sampled_thread thread)
{
    const struct sampled_thread *known = g_hash_table_lookup(stacks->threads, &thread);

    if (known)
        return known;
    thread.process_name = g_strdup(thread.process_name);
    thread.name = g_strdup(thread.name);
    return add_copy(stacks->threads, &thread, sizeof thread);
}

static struct tally *intern_tally(struct stacks *stacks, struct tally key,
                                  const struct location *path, size_t depth)
{
    while (depth-- > 0)
        key.path = intern_node(stacks, (struct node){key.path, &path[depth]});
    return intern(stacks->tallies, &key, sizeof key);
}

void stacks__add_wait(struct stacks *stacks, const struct sampled_thread *thread,
                      enum activity activity, struct waited waited, bool whole,
                      const struct location *path, size_t depth)
{
    struct tally key = {
        .thread = intern_thread(stacks, *thread), .whole = whole, .activity = activity};

    waited__add(&intern_tally(stacks, key, path, depth)->waited, waited);
}

void stacks__add(struct stacks *stacks, const struct sampled_thread *thread, unsigned cpu,
                 bool whole, const struct location *path, size_t depth)
{
    struct tally key = {.thread = intern_thread(stacks, *thread), .cpu = cpu, .whole = whole};
    struct tally *tally = intern_tally(stacks, key, path, depth);

    tally->samples++;
    if (!tally->recent++)
        g_ptr_array_add(stacks->recent, tally);
}

static struct sampled_stack unfold(const struct tally *tally, uint64_t samples,
                                   GPtrArray *locations)
{
    g_ptr_array_set_size(locations, 0);
    for (const struct node *node = tally->path; node; node = node->caller)
        g_ptr_array_add(locations, (void *)node->location);
    return (struct sampled_stack){
        .thread = tally->thread,
        .cpu = tally->cpu,
        .whole = tally->whole,
        .activity = tally->activity,
        .samples = samples,
        .waited = tally->waited,
        .depth = locations->len,
        .locations = (const struct location *const *)locations->pdata,
    };
}

void stacks__each(const struct stacks *stacks,
                  void (*visit)(const struct sampled_stack *stack, void *context), void *context)
{
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    GHashTableIter iterator;
    void *key;

    g_hash_table_iter_init(&iterator, stacks->tallies);
    while (g_hash_table_iter_next(&iterator, &key, NULL)) {
        const struct tally *tally = key;
        struct sampled_stack stack = unfold(tally, tally->samples, locations);

        visit(&stack, context);
    }
}

void stacks__each_recent(struct stacks *stacks,
                         void (*visit)(const struct sampled_stack *stack, void *context),
                         void *context)
{
    g_autoptr(GPtrArray) locations = g_ptr_array_new();

    for (unsigned i = 0; i < stacks->recent->len; i++) {
        struct tally *tally = stacks->recent->pdata[i];
        struct sampled_stack stack = unfold(tally, tally->recent, locations);

        tally->recent = 0;
        visit(&stack, context);
    }
    g_ptr_array_set_size(stacks->recent, 0);
}
