/* Merges profiles: chooses common units, and looks after what the schema's rules cannot. */
#include "model/merge.h"

#include <errno.h>
#include <math.h>

#include "model/combine.h"

/* Weights and clock rates differ this much between runs that were set up alike. */
#define SAME_WEIGHT 1.01
#define SAME_CLOCK 1.001
#define MAX_TARGETS 3
#define NOT_IN_ALL "it was not measured in every merged run"

static const struct profile *run_at(const GPtrArray *runs, unsigned index)
{
    return runs->pdata[index];
}

static bool differ(double a, double b, double ratio)
{
    return MAX(a, b) > MIN(a, b) * ratio;
}

static double weight_of(const struct profile *run)
{
    return run->event.name ? run->event.weight : run->sample_weight_ns;
}

/*
 * The coarsest weight, to which finer runs are thinned: their intervals then widen as they should.
 * Runs that are close to it keep all their samples, and share their mean weight.
 */
static double choose_weight(const GPtrArray *runs, double *coarsest)
{
    double samples = 0, total = 0;

    *coarsest = 0;
    for (unsigned i = 0; i < runs->len; i++)
        if (run_at(runs, i)->samples.kept)
            *coarsest = MAX(*coarsest, weight_of(run_at(runs, i)));
    for (unsigned i = 0; i < runs->len; i++) {
        const struct profile *run = run_at(runs, i);

        if (!differ(weight_of(run), *coarsest, SAME_WEIGHT)) {
            samples += (double)run->samples.kept;
            total += (double)run->samples.kept * weight_of(run);
        }
    }
    return samples > 0 ? total / samples : weight_of(run_at(runs, 0));
}

static const char *join_targets(struct profile *merged, const GPtrArray *runs)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) text = g_string_new(NULL);

    for (unsigned i = 0; i < runs->len; i++)
        if (g_hash_table_add(seen, (void *)run_at(runs, i)->target) &&
            g_hash_table_size(seen) <= MAX_TARGETS)
            g_string_append_printf(text, "%s%s", i ? " + " : "", run_at(runs, i)->target);
    if (g_hash_table_size(seen) > MAX_TARGETS)
        g_string_append_printf(text, " + %u more", g_hash_table_size(seen) - MAX_TARGETS);
    return profile__text(merged, text->str);
}

/* Rounds so that the errors do not add up: `carry` holds what is owed to the next. */
static uint64_t thin(uint64_t samples, double scale, double *carry)
{
    double kept;

    if (scale == 1)
        return samples;
    *carry += MIN((double)samples * scale, 0x1p62);
    kept = floor(*carry);
    *carry -= kept;
    return (uint64_t)kept;
}

static uint32_t *combine_named(const struct combiner *combiner, const char *name)
{
    const struct field *field = profile_shape.fields;

    while (!g_str_equal(field->name, name))
        field++;
    return combiner__list(combiner, field, combiner->into, combiner->from);
}

/* Where a run's frames and threads are in the merged profile. */
struct renumbering {
    const uint32_t *frames, *threads;
};

static struct stack *copy_stack(GArray *into, const struct stack *source,
                                struct renumbering numbers)
{
    struct stack stack = *source;

    stack.thread = numbers.threads[source->thread];
    stack.frames = g_new(uint32_t, stack.depth);
    for (uint32_t level = 0; level < stack.depth; level++)
        stack.frames[level] = numbers.frames[source->frames[level]];
    g_array_append_val(into, stack);
    return &g_array_index(into, struct stack, into->len - 1);
}

static void add_stacks(const struct combiner *combiner)
{
    const struct profile *from = combiner->from;
    struct profile *into = combiner->into;
    g_autofree uint32_t *frames = combine_named(combiner, "frames");
    g_autofree uint32_t *threads = combine_named(combiner, "threads");
    struct renumbering numbers = {frames, threads};
    double carry = 0.5;

    for (unsigned i = 0; i < from->stacks->len; i++) {
        struct stack *stack =
            copy_stack(into->stacks, &g_array_index(from->stacks, struct stack, i), numbers);

        stack->samples = thin(stack->samples, combiner->sample_scale, &carry);
        if (!into->samples.has_waits)
            stack->waited = (struct waited){0};
    }
    for (unsigned i = 0; i < from->lock_waits->len; i++)
        copy_stack(into->lock_waits, &g_array_index(from->lock_waits, struct stack, i), numbers);
}

/* Before the run's time is added. Each stack's moments are thinned to the samples that it kept. */
static void add_timeline(const struct combiner *combiner, uint32_t first_stack)
{
    const struct profile *from = combiner->from;
    struct profile *into = combiner->into;
    g_autofree uint64_t *seen = g_new0(uint64_t, from->stacks->len);
    uint32_t last = 0;

    if (into->timeline->len)
        last = g_array_index(into->timeline, struct moment, into->timeline->len - 1).tick;
    for (unsigned i = 0; into->tick_ns > 0 && i < from->timeline->len; i++) {
        struct moment moment = g_array_index(from->timeline, struct moment, i);
        double had = (double)g_array_index(from->stacks, struct stack, moment.stack).samples;
        double has =
            (double)g_array_index(into->stacks, struct stack, first_stack + moment.stack).samples;
        double before = (double)seen[moment.stack], ns = moment.tick * from->tick_ns;

        seen[moment.stack] += moment.samples;
        if (has < had)
            moment.samples = (uint32_t)(round((before + moment.samples) * has / had) -
                                        round(before * has / had));
        moment.tick = (uint32_t)CLAMP((into->seconds * 1e9 + ns) / into->tick_ns, last, UINT32_MAX);
        moment.stack += first_stack;
        if (moment.samples)
            g_array_append_val(into->timeline, moment);
    }
}

static void mark_partial_operations(struct profile *merged, const GPtrArray *runs)
{
    g_autoptr(GHashTable) found = g_hash_table_new(g_str_hash, g_str_equal);
    struct figure unseen = figure__at_least(0, NOT_IN_ALL);

    for (unsigned i = 0; i < runs->len; i++) {
        for (unsigned j = 0; j < run_at(runs, i)->operations->len; j++) {
            const struct operation_profile *operation = run_at(runs, i)->operations->pdata[j];

            if (GPOINTER_TO_UINT(g_hash_table_lookup(found, operation->name)) == i)
                g_hash_table_insert(found, (void *)operation->name, GUINT_TO_POINTER(i + 1));
        }
    }
    for (unsigned i = 0; i < merged->operations->len; i++) {
        struct operation_profile *operation = merged->operations->pdata[i];

        if (GPOINTER_TO_UINT(g_hash_table_lookup(found, operation->name)) == runs->len)
            continue;
        profile__mark_incomplete(operation, merged->core_count, false, NOT_IN_ALL);
        operation->total.cycles = figure__add(operation->total.cycles, unseen);
        for (unsigned core = 0; core < merged->core_count; core++)
            operation->cores[core].cycles = figure__add(operation->cores[core].cycles, unseen);
    }
}

/* How many of the runs have each thing that a run may lack. */
struct census {
    unsigned waits, traffic, actors, atomics, timelines, trees;
};

static struct census take_census(const GPtrArray *runs)
{
    struct census census = {0};

    for (unsigned i = 0; i < runs->len; i++) {
        const struct profile *run = run_at(runs, i);

        census.waits += run->samples.has_waits;
        census.traffic += run->traffic && !run->traffic->why_none;
        census.actors += run->actors->len > 0;
        census.timelines += run->timeline->len || !run->samples.kept;
        census.atomics += run->atomic_counts->len > 0;
        census.trees += run->tree && run->tree->nodes->len > 1;
    }
    return census;
}

static void settle(struct profile *merged, const GPtrArray *runs, struct census census)
{
    mark_partial_operations(merged, runs);
    actors__sort(merged->actors);
    for (unsigned i = 0; i < runs->len; i++)
        profile__keep_atomics_of(merged, run_at(runs, i));
    if (census.traffic < runs->len)
        g_clear_pointer(&merged->traffic, traffic__free);
    if (merged->traffic) {
        traffic__settle(merged->traffic);
        profile__add_note(merged, "backlogs and their growth are the highest of any merged run");
    } else if (census.traffic) {
        profile__add_note(merged, "message traffic is left out, as not every merged run has it");
    }
    if (census.actors && census.actors < runs->len)
        profile__add_note(merged, "actor types are of the %u merged runs that have any",
                          census.actors);
    if (census.atomics && census.atomics < runs->len)
        profile__add_note(merged,
                          "counts of atomics are left out, as not every merged run has them");
    if (census.waits && census.waits < runs->len)
        profile__add_note(merged, "time off the CPU is left out, as not every merged run has it");
    if (census.timelines && census.timelines < runs->len)
        profile__add_note(merged, "the timeline is left out, as not every merged run has one");
    if (census.trees)
        profile__add_note(merged,
                          "process trees are not merged; report one recording to see its tree");
}

static struct profile *begin(const GPtrArray *runs, struct census census)
{
    struct profile *merged = profile__new(0);

    merged->target = join_targets(merged, runs);
    merged->samples.has_waits = census.waits == runs->len;
    merged->cycles_per_ns = run_at(runs, 0)->cycles_per_ns;
    for (unsigned i = 0; i < runs->len; i++) {
        merged->core_count = MAX(merged->core_count, run_at(runs, i)->core_count);
        if (census.timelines == runs->len)
            merged->tick_ns = MAX(merged->tick_ns, run_at(runs, i)->tick_ns);
    }
    profile__add_note(merged,
                      "%u runs are merged as if one had followed another, so totals are their sum",
                      runs->len);
    return merged;
}

static void add_runs(struct profile *merged, const GPtrArray *runs)
{
    double coarsest, weight = choose_weight(runs, &coarsest);
    bool thinned = false, converted = false;

    *(run_at(runs, 0)->event.name ? &merged->event.weight : &merged->sample_weight_ns) = weight;
    for (unsigned i = 0; i < runs->len; i++) {
        const struct profile *run = run_at(runs, i);
        struct combiner combiner = {merged, run, 1, 1};
        uint32_t first_stack = merged->stacks->len;

        if (run->cycles_per_ns > 0 && differ(run->cycles_per_ns, merged->cycles_per_ns, SAME_CLOCK))
            combiner.cycle_scale = merged->cycles_per_ns / run->cycles_per_ns;
        if (run->samples.kept && differ(weight_of(run), coarsest, SAME_WEIGHT))
            combiner.sample_scale = weight_of(run) / weight;
        thinned |= combiner.sample_scale != 1;
        converted |= combiner.cycle_scale != 1;
        add_stacks(&combiner);
        add_timeline(&combiner, first_stack);
        combiner__row(&combiner, &profile_shape, merged, run, i == 0);
        runs__append(merged, run);
    }
    if (thinned)
        profile__add_note(merged,
                          "the runs' samples weighed differently, so the finer ones are thinned");
    if (converted)
        profile__add_note(merged,
                          "the runs' clocks differ, so all cycles are at the first one's %.3f GHz",
                          merged->cycles_per_ns);
}

struct profile *merge__profiles(const GPtrArray *runs, GError **error)
{
    struct census census = take_census(runs);
    const char *event = run_at(runs, 0)->event.name;
    struct profile *merged;

    for (unsigned i = 1; i < runs->len; i++) {
        if (g_strcmp0(event, run_at(runs, i)->event.name) == 0)
            continue;
        error__set(error, EINVAL,
                   "cannot merge samples of %s with samples of %s; report them one by one",
                   event ?: "time", run_at(runs, i)->event.name ?: "time");
        return NULL;
    }
    merged = begin(runs, census);
    add_runs(merged, runs);
    settle(merged, runs, census);
    return merged;
}
