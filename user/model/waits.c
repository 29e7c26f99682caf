/* Time off the CPU: its figures, and the stacks that waited longest. */
#include "model/waits.h"

#include <math.h>

void waits__add(struct waiting *waiting, const struct stack *stack)
{
    waited__add(&waiting->by[stack->activity], stack->waited);
}

double waits__ns(const struct waiting *waiting)
{
    return waiting->by[ACTIVITY_BLOCKED].ns + waiting->by[ACTIVITY_RUNNABLE].ns;
}

double waits__stack_ns(const struct profile *profile, const struct stack *stack)
{
    return stack->samples * profile->sample_weight_ns + stack->waited.ns;
}

/* Even if all its kept waits were timed in full, a stack may have had others that were not kept. */
static struct figure figure_of(const struct profile *profile, double value, double variance,
                               double unseen)
{
    if (profile->samples.lost_waits)
        return figure__at_least(value, "some waits were lost, because a buffer was full");
    return figure__add(figure__from_variance(value, variance),
                       unseen > 0 ? figure__from_events(0, unseen) : figure__exact(0));
}

struct wall_time waits__wall_time(const struct profile *profile, const struct waiting *waiting,
                                  uint64_t samples)
{
    struct waited blocked = waiting->by[ACTIVITY_BLOCKED],
                  runnable = waiting->by[ACTIVITY_RUNNABLE];
    /* The two parts of a wait are kept or passed over together, so their errors add up. */
    double spread = sqrt(blocked.variance) + sqrt(runnable.variance);
    double unseen_ns = profile->samples.wait_weight_ns;

    return (struct wall_time){
        .wall_ns = figure__add(figure_of(profile, waits__ns(waiting), spread * spread, unseen_ns),
                               figure__from_events(samples, profile->sample_weight_ns)),
        .blocked_ns = figure_of(profile, blocked.ns, blocked.variance, unseen_ns),
        .runnable_ns = figure_of(profile, runnable.ns, runnable.variance, unseen_ns),
    };
}

static guint hash_stack(gconstpointer key)
{
    const struct stack *stack = key;
    guint hash = stack->thread;

    for (uint32_t level = 0; level < stack->depth; level++)
        hash = hash * 31 + stack->frames[level];
    return hash;
}

static gboolean same_stack(gconstpointer left, gconstpointer right)
{
    const struct stack *a = left, *b = right;

    return a->thread == b->thread && a->depth == b->depth &&
           (!a->depth || !memcmp(a->frames, b->frames, a->depth * sizeof a->frames[0]));
}

static gint longest_first(gconstpointer left, gconstpointer right)
{
    double a = waits__ns(&((const struct wait_view *)left)->waiting);
    double b = waits__ns(&((const struct wait_view *)right)->waiting);

    return (a < b) - (a > b);
}

static void set_figures(const struct profile *profile, struct wait_view *view)
{
    struct waited blocked = view->waiting.by[ACTIVITY_BLOCKED];
    struct waited runnable = view->waiting.by[ACTIVITY_RUNNABLE];
    /* A wait that ends in a wake-up is in both. */
    struct waited most = blocked.count > runnable.count ? blocked : runnable;

    view->time = waits__wall_time(profile, &view->waiting, 0);
    view->count = figure_of(profile, most.count, most.count_variance, 0);
}

GArray *waits__of(const struct profile *profile)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(hash_stack, same_stack);
    GArray *views = g_array_new(false, true, sizeof(struct wait_view));

    for (guint i = 0; i < profile->stacks->len; i++) {
        struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
        guint number;

        if (stack->activity == ACTIVITY_RUNNING)
            continue;
        number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, stack));
        if (!number) {
            number = g_array_append_vals(views, &(struct wait_view){.stack = stack}, 1)->len;
            g_hash_table_insert(numbers, stack, GUINT_TO_POINTER(number));
        }
        waits__add(&g_array_index(views, struct wait_view, number - 1).waiting, stack);
    }
    for (guint i = 0; i < views->len; i++)
        set_figures(profile, &g_array_index(views, struct wait_view, i));
    g_array_sort(views, longest_first);
    return views;
}
