/* Indexes a profile's threads and stacks, so that adding to them costs only what is added. */
#include "model/stack_store.h"

/* The timeline's entries, besides the one that each stack must have. */
#define MAX_SPARE_MOMENTS 50000
/* A distinct frame, with its texts, takes the room of this many places in stacks. */
#define FRAME_WEIGHT 10
#define UNMAPPED UINT32_MAX

/* Their texts come from profile__text, so equal texts are equal pointers. */
struct indexed_thread {
    struct thread thread;
    uint32_t index;
};

/* It borrows the frames of the profile's stack. */
struct indexed_stack {
    struct stack stack;
    uint32_t index;
};

struct stack_store {
    struct profile *profile;
    GHashTable *threads, *stacks, *lock_waits;
    size_t depth; /* of all stacks together */
};

/* One call of stack_store__add. */
struct addition {
    struct stack_store *store;
    const struct profile *from;
    size_t severity;
    uint32_t *frames; /* where each of `from` is in the store, once a stack has needed it */
    uint64_t folded;
};

static guint hash_thread(const void *key)
{
    const struct thread *thread = key;

    return (g_direct_hash(thread->name) * 31 + thread->pid) * 31 + thread->tid;
}

static gboolean same_thread(const void *left, const void *right)
{
    const struct thread *a = left, *b = right;

    return a->pid == b->pid && a->tid == b->tid && a->process_name == b->process_name &&
           a->name == b->name && a->cgroup == b->cgroup;
}

static guint hash_stack(const void *key)
{
    const struct stack *stack = key;
    guint hash = stack->thread * 8191 + stack->core;

    for (uint32_t level = 0; level < stack->depth; level++)
        hash = (hash ^ hash >> 15) * 0x9E3779B1U + stack->frames[level];
    return hash;
}

static gboolean same_stack(const void *left, const void *right)
{
    const struct stack *a = left, *b = right;

    return a->thread == b->thread && a->core == b->core && a->activity == b->activity &&
           a->whole == b->whole && a->use == b->use && a->worker == b->worker &&
           a->atomic == b->atomic && a->depth == b->depth &&
           (!a->depth || memcmp(a->frames, b->frames, a->depth * sizeof(*a->frames)) == 0);
}

struct stack_store *stack_store__new(struct profile *profile)
{
    struct stack_store *store = g_new(struct stack_store, 1);

    *store = (struct stack_store){
        .profile = profile,
        .threads = g_hash_table_new_full(hash_thread, same_thread, g_free, NULL),
        .stacks = g_hash_table_new_full(hash_stack, same_stack, g_free, NULL),
        .lock_waits = g_hash_table_new_full(hash_stack, same_stack, g_free, NULL),
    };
    return store;
}

void stack_store__free(struct stack_store *store)
{
    if (!store)
        return;
    g_hash_table_unref(store->threads);
    g_hash_table_unref(store->stacks);
    g_hash_table_unref(store->lock_waits);
    g_free(store);
}

static uint32_t add_thread(struct stack_store *store, const struct thread *thread)
{
    struct profile *profile = store->profile;
    struct indexed_thread entry = {
        {thread->pid, thread->tid, profile__text(profile, thread->process_name),
         profile__text(profile, thread->name), profile__text(profile, thread->cgroup)},
        profile->threads->len};
    const struct indexed_thread *known = g_hash_table_lookup(store->threads, &entry);

    if (known)
        return known->index;
    g_array_append_val(profile->threads, entry.thread);
    g_hash_table_add(store->threads, g_memdup2(&entry, sizeof(entry)));
    return entry.index;
}

static const struct frame *frame_at(const struct profile *profile, uint32_t index)
{
    return &g_array_index(profile->frames, struct frame, index);
}

/* The stack as the store will have it, with frames of its own and nothing counted. */
static struct stack translate(struct addition *addition, const struct stack *source)
{
    struct profile *profile = addition->store->profile;
    const struct profile *from = addition->from;
    bool folds = addition->severity && source->depth &&
                 source->samples + source->waited.count <= addition->severity;
    struct stack stack = *source;

    stack.thread =
        add_thread(addition->store, &g_array_index(from->threads, struct thread, source->thread));
    stack.samples = 0;
    stack.waited = (struct waited){0};
    if (folds) {
        bool again =
            g_str_equal(frame_at(from, source->frames[source->depth - 1])->name, FOLDED_FRAME);

        addition->folded += again ? 0 : source->samples;
        stack.depth -= MIN(stack.depth, addition->severity + again);
        stack.atomic = 0;
    }
    stack.frames = g_new(uint32_t, stack.depth + folds);
    for (uint32_t level = 0; level < stack.depth; level++) {
        uint32_t *place = &addition->frames[source->frames[level]];

        if (*place == UNMAPPED)
            *place = profile__add_frame(profile, frame_at(from, source->frames[level]));
        stack.frames[level] = *place;
    }
    if (folds)
        stack.frames[stack.depth++] =
            profile__add_frame(profile, &(struct frame){.name = FOLDED_FRAME});
    return stack;
}

/* Returns, for each stack of `from`, the index of the one in `into` that took it. */
static uint32_t *add_stacks(struct addition *addition, GArray *into, GHashTable *index,
                            const GArray *from)
{
    uint32_t *taken_by = g_new(uint32_t, from->len);

    for (unsigned i = 0; i < from->len; i++) {
        const struct stack *source = &g_array_index(from, struct stack, i);
        struct indexed_stack entry = {translate(addition, source), into->len};
        const struct indexed_stack *known = g_hash_table_lookup(index, &entry);
        struct stack *sum;

        taken_by[i] = known ? known->index : entry.index;
        if (known) {
            g_free(entry.stack.frames);
        } else {
            g_array_append_val(into, entry.stack);
            g_hash_table_add(index, g_memdup2(&entry, sizeof(entry)));
            addition->store->depth += entry.stack.depth;
        }
        sum = &g_array_index(into, struct stack, taken_by[i]);
        sum->samples += source->samples;
        waited__add(&sum->waited, source->waited);
    }
    return taken_by;
}

/* Puts the moments from `first` on in order, and adds up those of one stack in one tick. */
static void tidy_timeline(GArray *timeline, unsigned first)
{
    struct moment *moments = (struct moment *)timeline->data;
    unsigned kept = first;

    if (first == timeline->len)
        return;
    qsort(moments + first, timeline->len - first, sizeof(*moments), moment__compare);
    for (unsigned i = first; i < timeline->len; i++) {
        if (kept > first && moment__compare(&moments[kept - 1], &moments[i]) == 0 &&
            moments[i].samples <= UINT32_MAX - moments[kept - 1].samples)
            moments[kept - 1].samples += moments[i].samples;
        else
            moments[kept++] = moments[i];
    }
    g_array_set_size(timeline, kept);
}

static void double_tick(struct profile *profile)
{
    profile->tick_ns *= 2;
    for (unsigned i = 0; i < profile->timeline->len; i++)
        g_array_index(profile->timeline, struct moment, i).tick /= 2;
    tidy_timeline(profile->timeline, 0);
}

static void add_timeline(struct profile *into, const struct profile *from, const uint32_t *taken_by,
                         double start_ns)
{
    const struct moment *moments = (const struct moment *)from->timeline->data;
    GArray *timeline = into->timeline;
    uint32_t last = 0;
    unsigned first;

    into->tick_ns = into->tick_ns ?: from->tick_ns;
    if (!from->timeline->len || from->tick_ns <= 0)
        return;
    while (into->tick_ns < from->tick_ns ||
           start_ns + moments[from->timeline->len - 1].tick * from->tick_ns >
               into->tick_ns * UINT32_MAX)
        double_tick(into);
    first = timeline->len;
    if (first)
        last = g_array_index(timeline, struct moment, first - 1).tick;
    while (first && g_array_index(timeline, struct moment, first - 1).tick == last)
        first--;
    for (unsigned i = 0; i < from->timeline->len; i++) {
        uint32_t tick = (start_ns + moments[i].tick * from->tick_ns) / into->tick_ns;
        struct moment moment = {MAX(tick, last), taken_by[moments[i].stack], moments[i].samples};

        g_array_append_val(timeline, moment);
    }
    tidy_timeline(timeline, first);
    if (timeline->len <= into->stacks->len + MAX_SPARE_MOMENTS)
        return;
    /* Some room is made, or the next slice would have to go through all of it again. */
    while (timeline->len > into->stacks->len + MAX_SPARE_MOMENTS * 3 / 4)
        double_tick(into);
}

uint64_t stack_store__add(struct stack_store *store, const struct profile *from, double start_ns,
                          size_t severity)
{
    g_autofree uint32_t *frames = g_new(uint32_t, from->frames->len);
    struct addition addition = {store, from, severity, frames, 0};
    g_autofree uint32_t *taken_by = NULL;

    for (unsigned i = 0; i < from->frames->len; i++)
        frames[i] = UNMAPPED;
    taken_by = add_stacks(&addition, store->profile->stacks, store->stacks, from->stacks);
    g_free(add_stacks(&addition, store->profile->lock_waits, store->lock_waits, from->lock_waits));
    add_timeline(store->profile, from, taken_by, start_ns);
    return addition.folded;
}

struct stacks_size stack_store__size(const struct stack_store *store)
{
    const struct profile *profile = store->profile;

    return (struct stacks_size){.stacks = profile->stacks->len + profile->lock_waits->len,
                                .threads = profile->threads->len,
                                .frames =
                                    MAX(store->depth, (size_t)FRAME_WEIGHT * profile->frames->len)};
}
