/* Gives the samples of each thread their places in time. */
#include "output/spans.h"

#include <math.h>

/* A pause of fewer periods than this is only the jitter of the timer. */
#define JITTER_PERIODS 1.5

struct ordering {
    const struct stack *stacks;
    const struct shade *shades;
};

double spans__slice_ns(const struct profile *profile, unsigned most)
{
    if (profile->tick_ns <= 0)
        return 0;
    return profile->tick_ns * MAX(ceil(profile->seconds * 1e9 / profile->tick_ns / most), 1);
}

static gint compare_spans(gconstpointer left, gconstpointer right, gpointer context)
{
    const struct ordering *ordering = context;
    const struct span *a = left, *b = right;
    const struct stack *x = &ordering->stacks[a->stack], *y = &ordering->stacks[b->stack];

    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    for (uint32_t level = 0; level < MIN(x->depth, y->depth); level++) {
        uint32_t f = ordering->shades[x->frames[level]].function;
        uint32_t g = ordering->shades[y->frames[level]].function;

        if (f != g)
            return f < g ? -1 : 1;
    }
    if (x->depth != y->depth)
        return x->depth < y->depth ? -1 : 1;
    return (a->stack > b->stack) - (a->stack < b->stack);
}

/* Places the spans of one thread in one slice. `busy_until` is where its last slice ended. */
static void place(struct span *spans, guint count, double slice_ns, double period_ns,
                  double busy_until)
{
    double start = spans->start_ns, end = start + slice_ns, samples = 0, each_ns;

    for (guint i = 0; i < count; i++)
        samples += spans[i].samples;
    if (start - busy_until <= JITTER_PERIODS * period_ns)
        start = busy_until;
    /* Samples of an event have no length, so they share the slice. */
    each_ns = MAX(end + period_ns - start, 0) / MAX(samples, 1);
    if (period_ns > 0)
        each_ns = MIN(each_ns, period_ns);
    for (guint i = 0; i < count; i++) {
        spans[i].start_ns = start;
        spans[i].end_ns = start += spans[i].samples * each_ns;
    }
}

static void merge_equal(GArray *array)
{
    struct span *spans = (struct span *)array->data;
    guint kept = 0;

    for (guint i = 0; i < array->len; i++) {
        if (kept && spans[kept - 1].stack == spans[i].stack &&
            spans[kept - 1].start_ns == spans[i].start_ns)
            spans[kept - 1].samples += spans[i].samples;
        else
            spans[kept++] = spans[i];
    }
    g_array_set_size(array, kept);
}

GArray *spans__of(const struct profile *profile, const GArray *shades, double slice_ns)
{
    struct ordering ordering = {(const struct stack *)profile->stacks->data,
                                (const struct shade *)shades->data};
    GArray *array = g_array_sized_new(false, false, sizeof(struct span), profile->timeline->len);
    struct span *spans;

    for (guint i = 0; slice_ns > 0 && i < profile->timeline->len; i++) {
        const struct moment *moment = &g_array_index(profile->timeline, struct moment, i);
        struct span span = {ordering.stacks[moment->stack].thread, moment->stack, moment->samples,
                            .start_ns =
                                floor(moment->tick * profile->tick_ns / slice_ns) * slice_ns};

        g_array_append_val(array, span);
    }
    g_array_sort_with_data(array, compare_spans, &ordering);
    merge_equal(array);
    spans = (struct span *)array->data;
    for (guint first = 0, end = 0; first < array->len; first = end) {
        bool follows = first && spans[first - 1].thread == spans[first].thread;

        while (end < array->len && spans[end].thread == spans[first].thread &&
               spans[end].start_ns == spans[first].start_ns)
            end++;
        place(spans + first, end - first, slice_ns, profile->sample_period_ns,
              follows ? spans[first - 1].end_ns : 0);
    }
    return array;
}
