/* Frees the binaries that nothing maps any more, and leaves their names in the stacks. */
#include "session/retirement.h"

#include "session/places.h"

#define INTERVAL_MS 200
/* Builds and tests make programs under ever new paths, which would keep all their stacks apart. */
#define MAX_OBSOLETE_PATHS 128
#define OTHER_PATH "[deleted]"

struct retirement {
    struct counting *counting;
    struct sampler *sampler;
    GHashTable *obsolete_paths;
    bool in_slices;
    uint64_t slice_ns;   /* when the slice of the last round began */
    GHashTable *waiting; /* the binaries with operations that were surplus in that round */
    guint timer;
};

/* The binaries that go at one time. */
struct batch {
    struct stacks *stacks;
    GHashTable *paths; /* struct binary -> the path that its frames get */
    struct profile *names;
    struct places *places;
};

/* The counts of operations hang on their plan, until the slice in which it last ran is taken. */
static bool can_go(const struct retirement *retirement, const struct binary *binary)
{
    struct counting *counting = retirement->counting;
    const struct plan *plan = g_hash_table_lookup(counting->survey->plans, binary);

    if (!plan)
        return true;
    if (!plan->sites->len && !plan->gaps->len && !plan->bodies->len && !plan->hides_copies)
        return (!counting->hot || !hot__was_installed(counting->hot, plan)) &&
               counting__release(counting, plan);
    return retirement->slice_ns != counting->roster->start_ns &&
           g_hash_table_contains(retirement->waiting, binary) && counting__release(counting, plan);
}

static const char *path_for(struct retirement *retirement, const struct binary *binary)
{
    const char *path = binary__path(binary);

    if (!binary_cache__is_obsolete(binary))
        return path;
    if (g_hash_table_size(retirement->obsolete_paths) < MAX_OBSOLETE_PATHS)
        g_hash_table_add(retirement->obsolete_paths, g_strdup(path));
    return g_hash_table_contains(retirement->obsolete_paths, path) ? path : OTHER_PATH;
}

static void append_names(struct batch *batch, const struct location *location, const char *object,
                         GArray *path)
{
    const struct place *place = places__get(batch->places, location);

    for (unsigned i = 0; i < place->frame_count; i++) {
        struct frame frame = g_array_index(batch->names->frames, struct frame, place->frames[i]);
        struct location named;

        /* Code without a symbol is named after its file. */
        if (!place->function && !frame.file && object != binary__path(location->binary))
            frame.name = object;
        frame.object = object;
        named = stacks__name(batch->stacks, &frame);
        g_array_append_val(path, named);
    }
}

static bool name(const struct sampled_stack *stack, G_GNUC_UNUSED struct sampled_thread *thread,
                 GArray *path, void *context)
{
    struct batch *batch = context;
    bool changed = false;

    for (size_t i = 0; i < stack->depth; i++) {
        const struct location *location = stack->locations[i];
        const char *object = g_hash_table_lookup(batch->paths, location->binary);

        if (object)
            append_names(batch, location, object, path);
        else
            g_array_append_vals(path, location, 1);
        changed |= object != NULL;
    }
    return changed;
}

static bool was_sampled(const struct stacks *stacks, GHashTable *binaries)
{
    g_autoptr(GPtrArray) locations = stacks__locations(stacks);

    for (unsigned i = 0; i < locations->len; i++)
        if (g_hash_table_contains(binaries, ((struct location *)locations->pdata[i])->binary))
            return true;
    return false;
}

static void leave_names(struct retirement *retirement, GHashTable *paths)
{
    struct batch batch = {.stacks = sampler__stacks(retirement->sampler), .paths = paths};

    if (!g_hash_table_size(paths) || !was_sampled(batch.stacks, paths))
        return;
    batch.names = profile__new(0);
    batch.places = places__new(batch.names, retirement->counting->survey, retirement->sampler);
    stacks__rewrite(batch.stacks, name, &batch);
    places__free(batch.places);
    profile__free(batch.names);
}

static gboolean retire(void *context)
{
    struct retirement *retirement = context;
    struct survey *survey = retirement->counting->survey;
    g_autoptr(GPtrArray) surplus = binary_cache__surplus(survey->binaries);
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    GHashTable *waiting = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; i < surplus->len; i++) {
        struct binary *binary = surplus->pdata[i];

        if (can_go(retirement, binary))
            g_hash_table_insert(paths, binary, (void *)path_for(retirement, binary));
        else if (retirement->in_slices)
            g_hash_table_add(waiting, binary);
        else
            binary_cache__pin(survey->binaries, binary);
    }
    g_hash_table_unref(retirement->waiting);
    retirement->waiting = waiting;
    retirement->slice_ns = retirement->counting->roster->start_ns;
    leave_names(retirement, paths);
    for (unsigned i = 0; i < surplus->len; i++)
        if (g_hash_table_contains(paths, surplus->pdata[i]))
            survey__drop(survey, surplus->pdata[i]);
    return G_SOURCE_CONTINUE;
}

struct retirement *retirement__new(struct counting *counting, struct sampler *sampler,
                                   bool in_slices)
{
    struct retirement *retirement = g_new(struct retirement, 1);

    *retirement = (struct retirement){
        .counting = counting,
        .sampler = sampler,
        .obsolete_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .in_slices = in_slices,
        .waiting = g_hash_table_new(NULL, NULL),
        /* Timers of whole seconds share one wakeup. */
        .timer = in_slices ? g_timeout_add_seconds(1, retire, retirement)
                           : g_timeout_add(INTERVAL_MS, retire, retirement),
    };
    return retirement;
}

void retirement__free(struct retirement *retirement)
{
    if (!retirement)
        return;
    g_source_remove(retirement->timer);
    g_hash_table_unref(retirement->obsolete_paths);
    g_hash_table_unref(retirement->waiting);
    g_free(retirement);
}
