/* Turns the sampled stacks into the model's stacks, and into each operation's time. */
#include "session/timing.h"

#include "session/tail_calls.h"

struct attribution {
    struct profile *profile;
    struct places *places;
    struct tail_calls *tail_calls;
    GHashTable *threads; /* struct sampled_thread -> its index in the profile */
    uint64_t *samples;
    uint32_t *charged; /* by operation id: the last stack that was charged to it, from 1 */

    /* Of the stack at hand. */
    const struct sampled_stack *stack;
    GArray *frames; /* innermost first */
    bool in_step;
};

static void observe_stack(const struct sampled_stack *stack, void *context)
{
    struct attribution *attribution = context;
    const struct symbol *callee = NULL;

    for (size_t i = 0; i < stack->depth; i++) {
        tail_calls__observe(attribution->tail_calls, stack->locations[i], callee);
        callee = places__get(attribution->places, stack->locations[i])->function;
    }
}

/* Once for each stack, however often the operation is on it. */
static void charge(struct attribution *attribution, const struct operation *operation)
{
    uint32_t serial = attribution->profile->stacks->len + 1;

    /* A step that a send runs at once is not the cost of sending. */
    if (attribution->charged[operation->id] == serial ||
        (operation->role == ROLE_ANY_SEND && attribution->in_step))
        return;
    attribution->in_step |= operation->role == ROLE_STEP;
    attribution->charged[operation->id] = serial;
    attribution
        ->samples[operation->id * attribution->profile->core_count + attribution->stack->cpu] +=
        attribution->stack->samples;
}

static void add_place(struct attribution *attribution, const struct place *place)
{
    for (unsigned i = 0; i < place->operation_count; i++)
        charge(attribution, place->operations[i]);
    g_array_append_vals(attribution->frames, place->frames, place->frame_count);
}

static void add_elided(struct attribution *attribution, struct elided elided)
{
    uint32_t frame;

    if (elided.entry) {
        const struct place *place = places__get(attribution->places, elided.entry);

        /* Only the function itself: what is inlined at its entry was not running. */
        frame = place->frames[place->frame_count - 1];
        for (unsigned i = 0; i < place->operation_count; i++)
            if (place->operations[i]->role == ROLE_ANY_SEND)
                charge(attribution, place->operations[i]);
    } else {
        g_autofree char *name = g_strdup_printf("[%s]", elided.operation->name);

        frame = profile__add_frame(attribution->profile, &(struct frame){.name = name});
    }
    charge(attribution, elided.operation);
    g_array_append_val(attribution->frames, frame);
}

static bool runs(const struct place *place, const struct operation *operation)
{
    for (unsigned i = 0; i < place->operation_count; i++)
        if (place->operations[i] == operation)
            return true;
    return false;
}

static uint32_t thread_index(struct attribution *attribution, const struct sampled_thread *sampled)
{
    struct profile *profile = attribution->profile;
    void *index;

    if (!g_hash_table_lookup_extended(attribution->threads, sampled, NULL, &index)) {
        struct thread thread = {sampled->pid, sampled->tid,
                                profile__text(profile, sampled->process_name),
                                profile__text(profile, sampled->name)};

        index = GUINT_TO_POINTER(profile->threads->len);
        g_array_append_val(profile->threads, thread);
        g_hash_table_insert(attribution->threads, (void *)sampled, index);
    }
    return GPOINTER_TO_UINT(index);
}

static void add_stack(const struct sampled_stack *sampled, void *context)
{
    struct attribution *attribution = context;
    GArray *frames = g_array_set_size(attribution->frames, 0);
    const struct place *callee = NULL;
    struct stack stack;

    attribution->stack = sampled;
    attribution->in_step = false;
    for (size_t i = 0; i < sampled->depth; i++) {
        const struct location *location = sampled->locations[i];
        struct elided elided = {0};

        if (callee)
            elided = tail_calls__between(attribution->tail_calls, location, callee->function);
        if (elided.operation && !runs(callee, elided.operation))
            add_elided(attribution, elided);
        callee = places__get(attribution->places, location);
        add_place(attribution, callee);
    }

    stack = (struct stack){
        .thread = thread_index(attribution, sampled->thread),
        .core = sampled->cpu,
        .samples = sampled->samples,
        .whole = sampled->whole,
        .depth = frames->len,
        .frames = g_new(uint32_t, frames->len),
    };
    for (uint32_t i = 0; i < stack.depth; i++)
        stack.frames[i] = g_array_index(frames, uint32_t, stack.depth - 1 - i);
    g_array_append_val(attribution->profile->stacks, stack);
}

uint64_t *timing__attribute(struct profile *profile, struct survey *survey, struct sampler *sampler)
{
    struct attribution attribution = {
        .profile = profile,
        .places = places__new(profile, survey, sampler),
        .tail_calls = tail_calls__new(survey),
        .threads = g_hash_table_new(NULL, NULL),
        .frames = g_array_new(false, false, sizeof(uint32_t)),
    };

    stacks__each(sampler__stacks(sampler), observe_stack, &attribution);
    attribution.samples =
        g_new0(uint64_t, (size_t)catalog__size(survey->catalog) * profile->core_count);
    attribution.charged = g_new0(uint32_t, catalog__size(survey->catalog));
    stacks__each(sampler__stacks(sampler), add_stack, &attribution);

    places__free(attribution.places);
    tail_calls__free(attribution.tail_calls);
    g_hash_table_unref(attribution.threads);
    g_array_unref(attribution.frames);
    g_free(attribution.charged);
    return attribution.samples;
}
