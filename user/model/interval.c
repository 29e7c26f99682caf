/* Subtracts an earlier profile from a later one. */
#include "model/interval.h"

#include <math.h>

/* The cycles that one sample stands for in each profile. */
struct weights {
    double before, now, between;
};

static struct figure growth(struct figure before, struct figure now)
{
    double value = now.value - before.value;

    if (now.kind == FIGURE_ABSENT)
        return now;
    if (before.kind == FIGURE_ABSENT)
        return before;
    if (value < 0 || (before.kind == FIGURE_LOWER_BOUND && now.kind != FIGURE_LOWER_BOUND))
        return figure__absent("the figure for the whole run has just been revised");
    if (now.kind == FIGURE_LOWER_BOUND)
        return figure__at_least(value, now.why);
    if (now.kind == FIGURE_EXACT && before.kind == FIGURE_EXACT)
        return figure__exact(value);
    /* The two share their early data, so the growth adds what is new in the variance. */
    return figure__estimate(
        value,
        MAX(value - sqrt(fabs(pow(now.value - now.low, 2) - pow(before.value - before.low, 2))), 0),
        value + sqrt(fabs(pow(now.high - now.value, 2) - pow(before.high - before.value, 2))));
}

static double samples_in(struct figure cycles, double weight)
{
    return weight > 0 ? round(cycles.value / weight) : 0;
}

/* Going back to the samples gives a short interval the wide margin that its few samples need. */
static struct figure sampled_growth(struct figure before, struct figure now, struct weights weights)
{
    double samples = samples_in(now, weights.now) - samples_in(before, weights.before);

    if (!figure__known(before) || !figure__known(now))
        return growth(before, now);
    return figure__from_events(MAX(samples, 0), weights.between);
}

static struct measures subtract(const struct measures *before, const struct measures *now,
                                unsigned time_methods, struct weights weights)
{
    return (struct measures){
        .count = growth(before->count, now->count),
        .misses = growth(before->misses, now->misses),
        .cycles = time_methods == METHOD_SAMPLES
                      ? sampled_growth(before->cycles, now->cycles, weights)
                      : growth(before->cycles, now->cycles),
    };
}

static void add_operation(struct profile *interval, const struct operation_profile *before,
                          const struct operation_profile *now, struct weights weights)
{
    static const struct measures nothing;
    struct operation_profile *out =
        profile__add_operation(interval, now->name, now->label, now->role);

    out->batch = now->batch;
    out->can_miss = now->can_miss;
    out->count_methods = now->count_methods;
    out->time_methods = now->time_methods;
    for (unsigned core = 0; core <= interval->core_count; core++) {
        bool total = core == interval->core_count;
        struct measures *measures = total ? &out->total : &out->cores[core];
        const struct measures *earlier = !before ? &nothing
                                         : total ? &before->total
                                                 : &before->cores[core];

        *measures =
            subtract(earlier, total ? &now->total : &now->cores[core], now->time_methods, weights);
        if (before && before->time_methods != now->time_methods)
            measures->cycles = figure__absent("the way of timing it has just changed");
    }
}

static void add_operations(struct profile *interval, const struct profile *before,
                           const struct profile *now)
{
    g_autoptr(GHashTable) earlier = g_hash_table_new(g_str_hash, g_str_equal);
    struct weights weights = {before->sample_weight_ns * before->cycles_per_ns,
                              now->sample_weight_ns * now->cycles_per_ns,
                              interval->sample_weight_ns * now->cycles_per_ns};

    for (guint i = 0; i < before->operations->len; i++) {
        struct operation_profile *operation = before->operations->pdata[i];

        g_hash_table_insert(earlier, (gpointer)operation->name, operation);
    }
    for (guint i = 0; i < now->operations->len; i++) {
        const struct operation_profile *operation = now->operations->pdata[i];

        add_operation(interval, g_hash_table_lookup(earlier, operation->name), operation, weights);
    }
}

static void add_function(struct profile *interval, const struct function_profile *function,
                         uint64_t samples)
{
    struct frame frame = {
        .name = function->name, .object = function->object, .kernel = function->kernel};
    struct stack stack = {.samples = samples, .depth = 1, .frames = g_new(uint32_t, 1)};

    stack.frames[0] = profile__add_frame(interval, &frame);
    g_array_append_val(interval->stacks, stack);
}

static void add_functions(struct profile *interval, const GArray *before, const GArray *now)
{
    g_autoptr(GHashTable) user = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) kernel = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; before && i < before->len; i++) {
        struct function_profile *function = &g_array_index(before, struct function_profile, i);

        g_hash_table_insert(function->kernel ? kernel : user, (gpointer)function->name, function);
    }
    g_array_set_size(interval->threads, 1);
    for (guint i = 0; i < now->len; i++) {
        const struct function_profile *function = &g_array_index(now, struct function_profile, i);
        const struct function_profile *earlier =
            g_hash_table_lookup(function->kernel ? kernel : user, function->name);
        uint64_t old = earlier ? earlier->self_samples : 0;

        if (function->self_samples > old)
            add_function(interval, function, function->self_samples - old);
    }
}

static double weight_between(const struct profile *before, const struct profile *now)
{
    double kept = (double)now->samples.kept - before->samples.kept;
    double ns =
        now->samples.kept * now->sample_weight_ns - before->samples.kept * before->sample_weight_ns;

    return kept > 0 ? MAX(ns / kept, now->sample_period_ns) : now->sample_weight_ns;
}

struct profile *interval__between(const struct views *before, const struct views *now)
{
    const struct profile *last = now->profile;
    struct profile *interval = profile__new(last->core_count);
    struct profile *start = profile__new(last->core_count);
    const struct profile *first = before ? before->profile : start;

    interval->target = profile__text(interval, last->target);
    interval->seconds = last->seconds - first->seconds;
    interval->cycles_per_ns = last->cycles_per_ns;
    interval->sample_period_ns = last->sample_period_ns;
    interval->sample_weight_ns = weight_between(first, last);
    interval->samples = last->samples;
    interval->sampling_cost = last->sampling_cost;
    interval->uprobe_cost = last->uprobe_cost;
    interval->hot_counter_cost = last->hot_counter_cost;
    for (guint i = 0; i < last->missing->len; i++) {
        const struct missing *missing = &g_array_index(last->missing, struct missing, i);
        struct missing copy = {profile__text(interval, missing->name),
                               profile__text(interval, missing->why)};

        g_array_append_val(interval->missing, copy);
    }
    for (guint i = 0; i < last->notes->len; i++)
        profile__add_note(interval, "%s", (char *)last->notes->pdata[i]);
    add_operations(interval, first, last);
    add_functions(interval, before ? before->functions : NULL, now->functions);
    profile__free(start);
    return interval;
}
