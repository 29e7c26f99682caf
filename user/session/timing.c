/* Turns the sampled stacks into the model's stacks, and into each operation's time. */
#include "session/timing.h"

#include "base/system.h"
#include "session/tail_calls.h"
#include "session/uses.h"

struct account {
    uint64_t serial;    /* of the last stack that was charged to it */
    uint64_t samples[]; /* by core */
};

struct timing {
    struct profile *profile;
    struct survey *survey;
    uint64_t plan_count; /* how many of its plans `tail_calls` knows */
    struct stacks *stacks;
    unsigned core_count;
    struct sampler *sampler;
    unsigned rewrites; /* of the stacks, when `places` was made */
    struct places *places;
    struct tail_calls *tail_calls;
    GHashTable *threads;  /* struct sampled_thread -> its index in the profile */
    GHashTable *accounts; /* struct operation -> struct account */

    /* Of the stack at hand. */
    const struct sampled_stack *stack;
    uint64_t serial;
    GArray *frames; /* innermost first */
    struct usage usage;
    bool in_step, in_type;
};

static void observe_stack(const struct sampled_stack *stack, void *context)
{
    struct timing *timing = context;
    const struct symbol *callee = NULL;

    for (size_t i = 0; i < stack->depth; i++) {
        tail_calls__observe(timing->tail_calls, stack->locations[i], callee);
        callee = places__get(timing->places, stack->locations[i])->function;
    }
}

static struct account *account_of(struct timing *timing, const struct operation *operation)
{
    struct account *account = g_hash_table_lookup(timing->accounts, operation);

    if (!account) {
        account = g_malloc0(sizeof *account + timing->core_count * sizeof account->samples[0]);
        g_hash_table_insert(timing->accounts, (void *)operation, account);
    }
    return account;
}

/* Once for each stack, however often the operation is on it. */
static void charge(struct timing *timing, const struct operation *operation)
{
    struct account *account = account_of(timing, operation);

    if (!usage__add_operation(&timing->usage, operation))
        return;
    /* A step that a send runs at once is not the cost of sending. */
    if (account->serial == timing->serial || timing->stack->thread->uncounted ||
        (operation->role == ROLE_ANY_SEND && timing->in_step))
        return;
    /* Only the innermost step has its type and its handler charged. */
    if (role__is_detail(operation->role) && (timing->in_step || timing->in_type))
        return;
    timing->in_type |= operation->role == ROLE_ACTOR;
    timing->in_step |= operation->role == ROLE_STEP;
    account->serial = timing->serial;
    account->samples[timing->stack->cpu] += timing->stack->samples;
}

static void add_place(struct timing *timing, const struct place *place)
{
    usage__add_place(&timing->usage, place);
    for (unsigned i = 0; i < place->operation_count; i++)
        charge(timing, place->operations[i]);
    usage__leave_place(&timing->usage, place);
    g_array_append_vals(timing->frames, place->frames, place->frame_count);
}

static uint32_t unknown_frame(struct profile *profile, const struct operation *operation)
{
    g_autofree char *name = g_strdup_printf("[%s]", operation->name);

    return profile__add_frame(profile, &(struct frame){.name = name});
}

static void add_elided(struct timing *timing, struct elided elided)
{
    const struct place *place = elided.entry ? places__get(timing->places, elided.entry) : NULL;

    /* Only the function itself: what is inlined at its entry was not running. */
    for (unsigned i = 0; place && i < place->operation_count; i++)
        if (place->operations[i]->role == ROLE_ANY_SEND || place->operations[i]->role == ROLE_ACTOR)
            charge(timing, place->operations[i]);
    charge(timing, elided.operation);
    if (timing->profile) {
        uint32_t frame = place ? place->frames[place->frame_count - 1]
                               : unknown_frame(timing->profile, elided.operation);

        g_array_append_val(timing->frames, frame);
    }
}

static bool runs(const struct place *place, const struct operation *operation)
{
    for (unsigned i = 0; i < place->operation_count; i++)
        if (place->operations[i] == operation)
            return true;
    return false;
}

static guint hash_thread(const void *thread)
{
    return ((const struct sampled_thread *)thread)->tid ^
           g_str_hash(((const struct sampled_thread *)thread)->name);
}

/* A thread is the same one before and after its operations began to be counted. */
static gboolean same_thread(const void *left, const void *right)
{
    const struct sampled_thread *a = left, *b = right;

    return a->pid == b->pid && a->tid == b->tid && a->cgroup == b->cgroup &&
           g_str_equal(a->name, b->name) && g_str_equal(a->process_name, b->process_name);
}

static uint32_t thread_index(struct timing *timing, const struct sampled_thread *sampled)
{
    struct profile *profile = timing->profile;
    void *index;

    if (!g_hash_table_lookup_extended(timing->threads, sampled, NULL, &index)) {
        struct thread thread = {
            sampled->pid, sampled->tid, profile__text(profile, sampled->process_name),
            profile__text(profile, sampled->name), profile__text(profile, sampled->cgroup)};

        index = GUINT_TO_POINTER(profile->threads->len);
        g_array_append_val(profile->threads, thread);
        g_hash_table_insert(timing->threads, (void *)sampled, index);
    }
    return GPOINTER_TO_UINT(index);
}

/* Charges the stack's operations, and gathers its frames if there is a profile. */
static void walk(struct timing *timing, const struct sampled_stack *sampled)
{
    const struct place *callee = NULL;

    g_array_set_size(timing->frames, 0);
    timing->stack = sampled;
    timing->serial++;
    timing->usage = (struct usage){0};
    timing->in_step = timing->in_type = false;
    for (size_t i = 0; i < sampled->depth; i++) {
        const struct location *location = sampled->locations[i];
        struct elided elided = {0};

        if (callee)
            elided = tail_calls__between(timing->tail_calls, location, callee->function);
        if (elided.operation && !runs(callee, elided.operation))
            add_elided(timing, elided);
        callee = places__get(timing->places, location);
        add_place(timing, callee);
    }
}

static void add_moments(struct profile *profile, const GArray *ticks)
{
    for (unsigned i = 0; i < ticks__count(ticks); i++) {
        struct tick tick = g_array_index(ticks, struct tick, i);
        struct moment moment = {tick.number, profile->stacks->len, tick.samples};

        g_array_append_val(profile->timeline, moment);
    }
}

static void add_stack(const struct sampled_stack *sampled, void *context)
{
    struct timing *timing = context;
    const GArray *frames = timing->frames;
    struct stack stack;

    walk(timing, sampled);
    if (sampled->activity == ACTIVITY_CONTENDING && !timing->usage.in_lock)
        return;
    stack = (struct stack){
        .thread = thread_index(timing, sampled->thread),
        .core = sampled->cpu,
        .activity = sampled->activity,
        .samples = sampled->samples,
        .waited = sampled->waited,
        .whole = sampled->whole,
        .use = timing->usage.use,
        .worker = timing->usage.worker,
        .atomic = sampled->samples ? timing->usage.atomic : 0,
        .depth = frames->len,
        .frames = g_new(uint32_t, frames->len),
    };
    for (uint32_t i = 0; i < stack.depth; i++)
        stack.frames[i] = g_array_index(frames, uint32_t, stack.depth - 1 - i);
    add_moments(timing->profile, sampled->ticks);
    g_array_append_val(stack.activity == ACTIVITY_CONTENDING ? timing->profile->lock_waits
                                                             : timing->profile->stacks,
                       stack);
}

static void add_recent(const struct sampled_stack *sampled, void *timing)
{
    observe_stack(sampled, timing);
    walk(timing, sampled);
}

struct timing *timing__new(struct survey *survey, struct sampler *sampler)
{
    struct timing *timing = g_new(struct timing, 1);

    *timing = (struct timing){
        .survey = survey,
        .stacks = sampler__stacks(sampler),
        .core_count = system__cpu_count(),
        .sampler = sampler,
        .rewrites = stacks__rewrites(sampler__stacks(sampler)),
        .places = places__new(NULL, survey, sampler),
        .threads = g_hash_table_new(hash_thread, same_thread),
        .accounts = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .frames = g_array_new(false, false, sizeof(uint32_t)),
    };
    return timing;
}

void timing__free(struct timing *timing)
{
    if (!timing)
        return;
    places__free(timing->places);
    tail_calls__free(timing->tail_calls);
    g_hash_table_unref(timing->threads);
    g_hash_table_unref(timing->accounts);
    g_array_unref(timing->frames);
    g_free(timing);
}

static void forget_places(struct timing *timing)
{
    places__free(timing->places);
    timing->places = places__new(timing->profile, timing->survey, timing->sampler);
}

void timing__restart(struct timing *timing, struct profile *profile)
{
    timing->profile = profile;
    forget_places(timing);
    g_hash_table_remove_all(timing->threads);
    g_hash_table_remove_all(timing->accounts);
}

/* Both caches have locations as keys, which a rewrite may have freed. */
static void drop_caches(struct timing *timing)
{
    g_clear_pointer(&timing->tail_calls, tail_calls__free);
    forget_places(timing);
    timing->rewrites = stacks__rewrites(timing->stacks);
}

void timing__attribute(struct timing *timing)
{
    if (timing->rewrites != stacks__rewrites(timing->stacks))
        drop_caches(timing);
    if (!timing->tail_calls || timing->plan_count != timing->survey->plans_made) {
        tail_calls__free(timing->tail_calls);
        timing->tail_calls = tail_calls__new(timing->survey);
        timing->plan_count = timing->survey->plans_made;
    }
    if (timing->profile) {
        stacks__each(timing->stacks, observe_stack, timing);
        stacks__each(timing->stacks, add_stack, timing);
        g_array_sort(timing->profile->timeline, moment__compare);
        timing->profile->tick_ns = stacks__tick_ns(timing->stacks);
    } else {
        stacks__each_recent(timing->stacks, add_recent, timing);
    }
}

const uint64_t *timing__samples(struct timing *timing, const struct operation *operation)
{
    return account_of(timing, operation)->samples;
}
