/* Turns the details that the engines counted into the profile's actor types. */
#include "session/actors.h"

#include "discover/preset.h"

#define UNTYPED "some went by where no probe could tell the type, and are under " UNKNOWN_ACTOR
#define SLACK_AT_CUT 16

struct gatherer {
    struct profile *profile;
    struct timing *timing;
    const struct operation_profile *steps; /* or NULL */
    uint64_t step_samples;
    double slack;               /* how many asks or panics may fall between two readings */
    struct figure asks, panics; /* of all types, as the counters have them */
};

static uint64_t samples_of(const struct gatherer *gatherer, const struct operation *operation)
{
    const uint64_t *samples = timing__samples(gatherer->timing, operation);
    uint64_t sum = 0;

    for (unsigned core = 0; core < gatherer->profile->core_count; core++)
        sum += samples[core];
    return sum;
}

/* Whatever spoils the samples of all steps spoils those of a part of them. */
static struct figure cycles_of(const struct gatherer *gatherer, uint64_t samples)
{
    const struct profile *profile = gatherer->profile;

    if (profile->event.name)
        return figure__absent(NOT_TIME);
    if (gatherer->steps && !figure__known(gatherer->steps->total.cycles))
        return gatherer->steps->total.cycles;
    return figure__from_events(samples, profile->sample_weight_ns * profile->cycles_per_ns);
}

static struct actor_profile *actor_named(const struct gatherer *gatherer, const char *name)
{
    return actors__get(gatherer->profile->actors, profile__text(gatherer->profile, name));
}

static void add_detail(const struct gatherer *gatherer, const struct operation *operation,
                       struct figure count)
{
    uint64_t samples = samples_of(gatherer, operation);
    struct actor_profile *actor = actor_named(gatherer, (operation->type ?: operation)->name);
    struct handler_profile handler = {
        .name = profile__text(gatherer->profile, operation->name),
        .file = profile__text(gatherer->profile, operation->file),
        .line = operation->line,
        .steps = count,
        .cycles = cycles_of(gatherer, samples),
        .samples = samples,
    };

    if (operation->role == ROLE_HANDLER) {
        g_array_append_val(actor->handlers, handler);
        return;
    }
    actor->steps = count;
    actor->cycles = handler.cycles;
    actor->samples = samples;
}

/*
 * Holds the types' figures at `offset` against the count of all. That settles what the probes
 * left open if they saw everything after all, and otherwise the rest has no type.
 */
static void reconcile(const struct gatherer *gatherer, size_t offset, struct figure all)
{
    struct actor_profile *unknown = actor_named(gatherer, UNKNOWN_ACTOR);
    GArray *actors = gatherer->profile->actors;
    double rest = all.value;

    if (all.kind != FIGURE_EXACT)
        return;
    for (unsigned i = 0; i < actors->len; i++)
        rest -=
            G_STRUCT_MEMBER(struct figure, &g_array_index(actors, struct actor_profile, i), offset)
                .value;
    if (rest <= gatherer->slack &&
        G_STRUCT_MEMBER(struct figure, unknown, offset).kind == FIGURE_EXACT)
        return;
    for (unsigned i = 0; i < actors->len; i++) {
        struct actor_profile *actor = &g_array_index(actors, struct actor_profile, i);
        struct figure *figure = &G_STRUCT_MEMBER(struct figure, actor, offset);

        if (rest <= 0)
            *figure = figure__exact(figure->value);
        else if (actor == unknown)
            *figure = figure__exact(figure->value + rest);
        else
            *figure = figure__at_least(figure->value, figure->why ? figure->why : UNTYPED);
    }
}

/* A step that ended in a tail call is not on the stack, and the callee may not tell its type. */
static void add_untyped_time(const struct gatherer *gatherer)
{
    struct actor_profile *unknown = actor_named(gatherer, UNKNOWN_ACTOR);
    const GArray *actors = gatherer->profile->actors;
    uint64_t typed = 0;

    for (unsigned i = 0; i < actors->len; i++)
        typed += g_array_index(actors, struct actor_profile, i).samples;
    if (actors->len > 1)
        unknown->samples = gatherer->step_samples - MIN(typed, gatherer->step_samples);
    unknown->cycles = cycles_of(gatherer, unknown->samples);
}

static void tidy(struct profile *profile)
{
    for (unsigned i = profile->actors->len; i-- > 0;) {
        struct actor_profile *actor = &g_array_index(profile->actors, struct actor_profile, i);
        struct ask_profile *asks = &actor->asks;

        /* Asks that no probe followed may have ended in any way. */
        if (asks->count.kind == FIGURE_LOWER_BOUND && g_str_equal(asks->count.why, UNTYPED))
            asks->timeouts = figure__add(asks->timeouts, figure__at_least(0, UNTYPED));
        if (asks->count.kind == FIGURE_EXACT && !asks->count.value && !asks->timeouts.value)
            asks->timeouts = asks->empty = figure__exact(0);
        if (g_str_equal(actor->name, UNKNOWN_ACTOR) && !actor->samples && !actor->panics.value &&
            !actors__was_asked(actor))
            g_array_remove_index(profile->actors, i);
    }
    actors__sort(profile->actors);
}

void actors__gather(struct profile *profile, const struct counting *counting,
                    struct operation_profile *const *out, struct timing *timing)
{
    const struct catalog *catalog = counting->survey->catalog;
    struct gatherer gatherer = {
        .profile = profile, .timing = timing, .slack = counting->is_cut ? SLACK_AT_CUT : 0};

    prober__read_asks(counting->prober, profile);
    for (unsigned id = 0; id < catalog__size(catalog); id++) {
        const struct operation *operation = catalog__get(catalog, id);

        if (!out[id])
            continue;
        if (operation->role == ROLE_STEP) {
            gatherer.steps = out[id];
            gatherer.step_samples = samples_of(&gatherer, operation);
        } else if (operation->role == ROLE_PANIC) {
            gatherer.panics = out[id]->total.count;
        } else if (role__is_detail(operation->role)) {
            add_detail(&gatherer, operation, out[id]->total.count);
        } else if (g_str_equal(operation->name, aether_preset.ask)) {
            gatherer.asks = out[id]->total.count;
        }
    }
    reconcile(&gatherer, offsetof(struct actor_profile, asks.count), gatherer.asks);
    reconcile(&gatherer, offsetof(struct actor_profile, panics), gatherer.panics);
    add_untyped_time(&gatherer);
    tidy(profile);
}
