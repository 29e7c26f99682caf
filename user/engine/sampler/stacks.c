/* Aggregates samples in a tree of calls, so that paths share the frames that they begin with. */
#include "engine/sampler/stacks.h"

#define FIRST_TICK_NS 1000000
/* The timeline's entries, besides the one that each stack must have. */
#define MAX_SPARE_TICKS 100000

/* A call path: its innermost location, and the path that called it. */
struct node {
    const struct node *caller;
    const struct location *location;
    unsigned needed_after; /* the last rewrite that found it in use */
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
    GArray *ticks;
};

/* Each is a set that owns its members. */
struct stacks {
    GHashTable *locations, *nodes, *threads, *tallies, *frames;
    unsigned rewrites;
    GPtrArray *recent; /* the tallies that have recent samples */
    uint64_t tick_ns, origin_ns, time_ns;
    size_t tick_count; /* in all tallies */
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

static void free_tally(void *pointer)
{
    struct tally *tally = pointer;

    g_clear_pointer(&tally->ticks, g_array_unref);
    g_free(tally);
}

static const char *share_text(const char *text)
{
    return text ? g_ref_string_new_intern(text) : NULL;
}

static void free_frame(void *pointer)
{
    struct frame *frame = pointer;
    const char *texts[] = {frame->name, frame->object, frame->file};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (texts[i])
            g_ref_string_release((char *)texts[i]);
    g_free(frame);
}

struct stacks *stacks__new(void)
{
    struct stacks *stacks = g_new0(struct stacks, 1);

    stacks->locations = g_hash_table_new_full(hash_location, same_location, g_free, NULL);
    stacks->nodes = g_hash_table_new_full(hash_node, same_node, g_free, NULL);
    stacks->threads = g_hash_table_new_full(hash_thread, same_thread, free_thread, NULL);
    stacks->tallies = g_hash_table_new_full(hash_tally, same_tally, free_tally, NULL);
    stacks->frames = g_hash_table_new_full(frame__hash, frame__equal, free_frame, NULL);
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
    g_hash_table_destroy(stacks->frames);
    g_free(stacks);
}

void stacks__clear(struct stacks *stacks)
{
    g_ptr_array_set_size(stacks->recent, 0);
    g_hash_table_remove_all(stacks->tallies);
    g_hash_table_remove_all(stacks->nodes);
    stacks->tick_count = 0;
    if (stacks->tick_ns)
        stacks->tick_ns = FIRST_TICK_NS;
}

void stacks__keep_timeline(struct stacks *stacks)
{
    stacks->tick_ns = FIRST_TICK_NS;
    stacks->origin_ns = UINT64_MAX;
}

void stacks__set_origin(struct stacks *stacks, uint64_t origin_ns)
{
    stacks->origin_ns = origin_ns;
}

void stacks__set_time(struct stacks *stacks, uint64_t time_ns)
{
    stacks->time_ns = time_ns;
}

uint64_t stacks__tick_ns(const struct stacks *stacks)
{
    return stacks->tick_ns;
}

static void double_tick(struct stacks *stacks)
{
    GHashTableIter iterator;
    void *key;

    stacks->tick_ns *= 2;
    stacks->tick_count = 0;
    g_hash_table_iter_init(&iterator, stacks->tallies);
    while (g_hash_table_iter_next(&iterator, &key, NULL)) {
        struct tally *tally = key;

        ticks__halve(&tally->ticks);
        stacks->tick_count += ticks__count(tally->ticks);
    }
}

static void add_to_timeline(struct stacks *stacks, struct tally *tally)
{
    uint64_t elapsed_ns = stacks->time_ns - MIN(stacks->origin_ns, stacks->time_ns);

    while (elapsed_ns / stacks->tick_ns > UINT32_MAX ||
           stacks->tick_count > g_hash_table_size(stacks->tallies) + MAX_SPARE_TICKS)
        double_tick(stacks);
    stacks->tick_count -= ticks__count(tally->ticks);
    ticks__add(&tally->ticks, (struct tick){elapsed_ns / stacks->tick_ns, 1});
    stacks->tick_count += ticks__count(tally->ticks);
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

static const struct node *intern_path(struct stacks *stacks, const struct location *path,
                                      size_t depth)
{
    const struct node *node = NULL;

    while (depth-- > 0)
        node = intern_node(stacks, (struct node){.caller = node, .location = &path[depth]});
    return node;
}

static struct tally *intern_tally(struct stacks *stacks, struct tally key,
                                  const struct location *path, size_t depth)
{
    key.path = intern_path(stacks, path, depth);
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
    if (stacks->tick_ns)
        add_to_timeline(stacks, tally);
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
        .ticks = tally->ticks,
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

struct stacks_size stacks__size(const struct stacks *stacks)
{
    return (struct stacks_size){.stacks = g_hash_table_size(stacks->tallies),
                                .threads = g_hash_table_size(stacks->threads),
                                .frames = g_hash_table_size(stacks->nodes)};
}

static void append_key(void *key, G_GNUC_UNUSED void *value, void *array)
{
    g_ptr_array_add(array, key);
}

static GPtrArray *members(GHashTable *set)
{
    GPtrArray *array = g_ptr_array_sized_new(g_hash_table_size(set));

    g_hash_table_foreach(set, append_key, array);
    return array;
}

GPtrArray *stacks__locations(const struct stacks *stacks)
{
    return members(stacks->locations);
}

struct location stacks__name(struct stacks *stacks, const struct frame *frame)
{
    struct frame *copy = g_memdup2(frame, sizeof *frame);
    const struct frame *known;

    copy->name = share_text(frame->name);
    copy->object = share_text(frame->object);
    copy->file = share_text(frame->file);
    known = g_hash_table_lookup(stacks->frames, copy);
    if (known)
        free_frame(copy);
    else
        g_hash_table_add(stacks->frames, copy);
    return (struct location){.address = (uintptr_t)(known ?: copy), .kind = LOCATION_NAMED};
}

void stacks__copy_path(const struct sampled_stack *stack, size_t first, GArray *path)
{
    for (size_t i = first; i < stack->depth; i++)
        g_array_append_vals(path, stack->locations[i], 1);
}

unsigned stacks__rewrites(const struct stacks *stacks)
{
    return stacks->rewrites;
}

/* Gives the tally another key, or adds it to the one that has that key. */
static void move(struct stacks *stacks, struct tally *tally, struct sampled_thread thread,
                 const GArray *path)
{
    struct tally *twin;

    g_hash_table_steal(stacks->tallies, tally);
    tally->thread = intern_thread(stacks, thread);
    tally->path = intern_path(stacks, (const struct location *)path->data, path->len);
    twin = g_hash_table_lookup(stacks->tallies, tally);
    if (!twin) {
        g_hash_table_add(stacks->tallies, tally);
        return;
    }
    twin->samples += tally->samples;
    twin->recent += tally->recent;
    waited__add(&twin->waited, tally->waited);
    stacks->tick_count -= ticks__count(twin->ticks) + ticks__count(tally->ticks);
    ticks__absorb(&twin->ticks, tally->ticks);
    stacks->tick_count += ticks__count(twin->ticks);
    free_tally(tally);
}

static void mark_needed(struct stacks *stacks, struct tally *tally, GHashTable *needed)
{
    if (tally->recent)
        g_ptr_array_add(stacks->recent, tally);
    g_hash_table_add(needed, (void *)tally->thread);
    for (struct node *node = (struct node *)tally->path;
         node && node->needed_after != stacks->rewrites; node = (struct node *)node->caller) {
        node->needed_after = stacks->rewrites;
        g_hash_table_add(needed, (void *)node->location);
        if (node->location->kind == LOCATION_NAMED)
            g_hash_table_add(needed, (void *)location__frame(node->location));
    }
}

static gboolean is_spare_node(void *node, G_GNUC_UNUSED void *value, void *stacks)
{
    return ((struct node *)node)->needed_after != ((struct stacks *)stacks)->rewrites;
}

static gboolean is_spare(void *key, G_GNUC_UNUSED void *value, void *needed)
{
    return !g_hash_table_contains(needed, key);
}

static void free_what_is_spare(struct stacks *stacks)
{
    g_autoptr(GHashTable) needed = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    void *tally;

    g_ptr_array_set_size(stacks->recent, 0);
    g_hash_table_iter_init(&iterator, stacks->tallies);
    while (g_hash_table_iter_next(&iterator, &tally, NULL))
        mark_needed(stacks, tally, needed);
    g_hash_table_foreach_remove(stacks->nodes, is_spare_node, stacks);
    g_hash_table_foreach_remove(stacks->locations, is_spare, needed);
    g_hash_table_foreach_remove(stacks->threads, is_spare, needed);
    g_hash_table_foreach_remove(stacks->frames, is_spare, needed);
}

void stacks__rewrite(struct stacks *stacks, stack_editor *edit, void *context)
{
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(struct location));
    g_autoptr(GPtrArray) tallies = members(stacks->tallies);
    g_autoptr(GPtrArray) locations = g_ptr_array_new();

    for (unsigned i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];
        struct sampled_stack stack = unfold(tally, tally->samples, locations);
        struct sampled_thread thread = *tally->thread;

        if (edit(&stack, &thread, g_array_set_size(path, 0), context))
            move(stacks, tally, thread, path);
    }
    stacks->rewrites++;
    free_what_is_spare(stacks);
}
