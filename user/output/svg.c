/* The flame graph and the flame chart of a profile. */
#include <math.h>

#include "output/flame.h"
#include "output/format.h"
#include "output/spans.h"
#include "output/wording.h"

#define CHART_SLICES 150
#define CHART_THREADS 16
#define MOST_LEVELS 1024
/* Of the whole run. The picture would leave out a narrower frame. */
#define NARROWEST_SHARE 8e-5
#define NONE NO_FUNCTION

/* What a node's `values` hold. */
enum {
    SAMPLES,
    WAITED_NS
};

static void describe(const struct flame_node *node, GString *text, const void *context)
{
    const struct profile *profile = context;
    uint64_t samples = fmin(node->values[SAMPLES], 0x1p63); /* a sum can pass any integer */
    g_autofree char *share = wording__percent(figure__share(samples, profile->samples.kept));
    g_autofree char *weight =
        profile->event.name
            ? wording__number(profile__events(profile, samples), 0, "")
            : wording__time(figure__from_events(samples, profile->sample_weight_ns));

    g_string_append_printf(text, "%s %s: %s of all, %.0f samples", weight,
                           profile->event.name ?: "on the CPU", share, node->values[SAMPLES]);
    if (node->values[WAITED_NS] > 0) {
        g_autofree char *waited =
            wording__time(figure__estimate(node->values[WAITED_NS], 0, INFINITY));

        g_string_append_printf(text, "\n%s off the CPU", waited);
    }
}

static struct flame *new_flame(const struct profile *profile, const char *heading)
{
    struct flame *flame = flame__new();

    flame->heading = heading;
    flame->low_label = "costs little itself";
    flame->high_label = "costs most itself";
    flame->tooltip = describe;
    flame->context = profile;
    return flame;
}

/* A flame graph in the making. It grows from the root, and stops at frames too narrow to draw. */
struct graph {
    const struct views *views;
    const struct shade *shades;
    bool wall;
    struct flame *flame;
    uint32_t *next;  /* for each stack, the next one of its part */
    uint32_t *slots; /* for each function and thread: its part's index from 1, or 0 */
    const uint32_t *thread_keys;
};

/* The stacks that have the same frames up to some level. */
struct part {
    uint32_t key, first;
    struct flame_node sums;
};

static void add_stack(const struct graph *graph, struct part *part, uint32_t index)
{
    const struct profile *profile = graph->views->profile;
    const struct stack *stack = &g_array_index(profile->stacks, struct stack, index);

    graph->next[index] = part->first;
    part->first = index;
    part->sums.width += graph->wall ? waits__stack_ns(profile, stack) : stack->samples;
    part->sums.values[SAMPLES] += stack->samples;
    part->sums.values[WAITED_NS] += graph->wall ? stack->waited.ns : 0;
}

/* An empty part for the stack's frame at that level. Its key is NONE above the stack's top. */
static struct part part_at(const struct graph *graph, const struct stack *stack, uint32_t level)
{
    const struct views *views = graph->views;
    uint32_t cut = views->functions->len, first_frame = stack->whole ? 1 : 2;
    const struct shade *shade;

    if (level == 0) {
        const char *label = g_array_index(views->threads, struct thread_view, stack->thread).label;

        return (struct part){graph->thread_keys[stack->thread], NONE, {label, .colour = NAN}};
    }
    if (level < first_frame)
        return (struct part){cut, NONE, {"[cut]", .colour = NAN}};
    if (level - first_frame >= stack->depth)
        return (struct part){.key = NONE};
    shade = &graph->shades[stack->frames[level - first_frame]];
    return (struct part){shade->function, NONE, {shade->label, .colour = shade->heat}};
}

/* An array of struct part: the stacks from `first` on, by their frames at that level. */
static GArray *split(const struct graph *graph, uint32_t first, uint32_t level)
{
    const GArray *stacks = graph->views->profile->stacks;
    GArray *parts = g_array_new(false, false, sizeof(struct part));

    for (uint32_t index = first, next; index != NONE; index = next) {
        struct part part = part_at(graph, &g_array_index(stacks, struct stack, index), level);

        next = graph->next[index];
        if (part.key == NONE)
            continue;
        if (!graph->slots[part.key])
            graph->slots[part.key] = g_array_append_val(parts, part)->len;
        add_stack(graph, &g_array_index(parts, struct part, graph->slots[part.key] - 1), index);
    }
    for (guint i = 0; i < parts->len; i++)
        graph->slots[g_array_index(parts, struct part, i).key] = 0;
    return parts;
}

static void grow(const struct graph *graph, struct flame_node *node, const struct part *part,
                 uint32_t level)
{
    g_autoptr(GArray) parts = split(graph, level < MOST_LEVELS ? part->first : NONE, level);

    node->width = part->sums.width;
    node->colour = part->sums.colour;
    node->fade = node->width > 0 ? part->sums.values[WAITED_NS] / node->width : 0;
    memcpy(node->values, part->sums.values, sizeof(node->values));
    for (guint i = 0; i < parts->len; i++) {
        const struct part *child = &g_array_index(parts, struct part, i);

        if (child->sums.width > graph->flame->root->width * NARROWEST_SHARE)
            grow(graph, flame__append(graph->flame, node, child->sums.name), child, level + 1);
    }
}

/* Threads with one label share a key. These come after those of the functions and of [cut]. */
static uint32_t *thread_keys(const struct views *views)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    uint32_t *keys = g_new(uint32_t, views->threads->len);

    for (guint i = 0; i < views->threads->len; i++) {
        char *label = g_array_index(views->threads, struct thread_view, i).label;

        keys[i] =
            GPOINTER_TO_UINT(g_hash_table_lookup(known, label)) ?: views->functions->len + 1 + i;
        g_hash_table_insert(known, label, GUINT_TO_POINTER(keys[i]));
    }
    return keys;
}

static struct flame *new_graph(const struct views *views, const GArray *shades, bool wall,
                               const char *heading)
{
    g_autofree uint32_t *next = g_new(uint32_t, views->profile->stacks->len);
    g_autofree uint32_t *slots = g_new0(uint32_t, views->functions->len + 1 + views->threads->len);
    g_autofree uint32_t *keys = thread_keys(views);
    struct graph graph = {views, (const struct shade *)shades->data,
                          wall,  new_flame(views->profile, heading),
                          next,  slots,
                          keys};
    struct part all = {.first = NONE, .sums.colour = NAN};

    for (guint i = 0; i < views->profile->stacks->len; i++)
        add_stack(&graph, &all, i);
    grow(&graph, graph.flame->root, &all, 0);
    return graph.flame;
}

void svg__write(const struct views *views, FILE *out)
{
    const struct profile *profile = views->profile;
    g_autoptr(GArray) shades = shading__of(views);
    g_autofree char *heading =
        g_strdup_printf("%s, estimated from %" G_GUINT64_FORMAT " samples",
                        profile->event.name ?: "CPU time", profile->samples.kept);
    struct flame *cpu = new_graph(views, shades, false, heading), *wall = NULL;

    if (profile->samples.has_waits)
        wall = new_graph(views, shades, true, "Wall time: pale frames mostly wait");
    flame__write((const struct flame *[]){wall ?: cpu, wall ? cpu : NULL, NULL}, profile->target,
                 out);
    flame__free(cpu);
    flame__free(wall);
}

/* The spans of one thread. */
struct lane {
    const struct span *first, *end;
    uint64_t samples;
};

struct chart {
    const struct stack *stacks;
    const struct shade *shades;
    struct flame *flame;
    double short_pause_ns; /* drawn as gaps, these would make a bar code; they fade the frame */
};

/* NULL above the top of the span's stack. */
static const struct shade *shade_at(const struct chart *chart, const struct span *span,
                                    uint32_t level)
{
    const struct stack *stack = &chart->stacks[span->stack];

    return level < stack->depth ? &chart->shades[stack->frames[level]] : NULL;
}

static bool continues(const struct chart *chart, const struct span *span, uint32_t level)
{
    const struct shade *a = shade_at(chart, span - 1, level), *b = shade_at(chart, span, level);

    return a && b && a->function == b->function &&
           span->start_ns - span[-1].end_ns <= chart->short_pause_ns;
}

/* Gives `parent`, which starts at `at_ns`, a child for each run of one function in `lane`. */
static void add_runs(const struct chart *chart, struct flame_node *parent, double at_ns,
                     struct lane lane, uint32_t level)
{
    for (struct lane run = {.end = lane.first}; run.end < lane.end;) {
        const struct shade *shade = shade_at(chart, run.end, level);
        struct flame_node *node;
        double width;

        run = (struct lane){run.end, run.end + 1, run.end->samples};
        while (run.end < lane.end && continues(chart, run.end, level))
            run.samples += run.end++->samples;
        width = run.end[-1].end_ns - run.first->start_ns;
        if (!shade || width < chart->flame->root->width * NARROWEST_SHARE)
            continue;
        flame__append(chart->flame, parent, NULL)->width = run.first->start_ns - at_ns;
        node = flame__append(chart->flame, parent, shade->label);
        node->width = width;
        node->colour = shade->heat;
        node->values[SAMPLES] = run.samples;
        node->fade = 1;
        for (const struct span *span = run.first; span < run.end; span++)
            node->fade -= (span->end_ns - span->start_ns) / width;
        at_ns = run.end[-1].end_ns;
        if (level < MOST_LEVELS)
            add_runs(chart, node, run.first->start_ns, run, level + 1);
    }
}

static gint busiest_first(gconstpointer left, gconstpointer right)
{
    const struct lane *a = left, *b = right;

    return (a->samples < b->samples) - (a->samples > b->samples);
}

static GArray *lanes_of(const GArray *spans)
{
    GArray *lanes = g_array_new(false, false, sizeof(struct lane));

    for (guint i = 0; i < spans->len;) {
        struct lane lane = {.first = &g_array_index(spans, struct span, i)};

        for (lane.end = lane.first; i < spans->len && lane.end->thread == lane.first->thread; i++)
            lane.samples += lane.end++->samples;
        g_array_append_val(lanes, lane);
    }
    g_array_sort(lanes, busiest_first);
    return lanes;
}

static struct flame *new_chart(const struct views *views, const GArray *shades, struct lane lane,
                               double run_ns)
{
    const struct profile *profile = views->profile;
    guint thread = lane.first->thread;
    g_autofree char *heading = g_strdup_printf(
        "%s (thread %d)", g_array_index(views->threads, struct thread_view, thread).label,
        g_array_index(profile->threads, struct thread, thread).tid);
    struct flame *flame = new_flame(profile, NULL);

    flame->heading = g_string_chunk_insert(flame->names, heading);
    flame->span = run_ns / 1e9;
    flame->root->width = run_ns;
    flame->root->values[SAMPLES] = lane.samples;
    add_runs(&(struct chart){(const struct stack *)profile->stacks->data,
                             (const struct shade *)shades->data, flame,
                             spans__slice_ns(profile, CHART_SLICES)},
             flame->root, 0, lane, 0);
    return flame;
}

void svg__write_chart(const struct views *views, FILE *out)
{
    const struct profile *profile = views->profile;
    double slice_ns = spans__slice_ns(profile, CHART_SLICES), run_ns = profile->seconds * 1e9;
    g_autoptr(GArray) shades = shading__of(views);
    g_autoptr(GArray) spans = spans__of(profile, shades, slice_ns);
    g_autoptr(GArray) lanes = lanes_of(spans);
    guint shown = MIN(lanes->len, CHART_THREADS);
    g_autofree char *title = g_strdup_printf("%u of %u threads, in slices of %.0f ms: %s", shown,
                                             lanes->len, slice_ns / 1e6, profile->target);
    struct flame *flames[CHART_THREADS + 1] = {0};

    for (guint i = 0; i < spans->len; i++)
        run_ns = MAX(run_ns, g_array_index(spans, struct span, i).end_ns);
    for (guint i = 0; i < shown; i++)
        flames[i] = new_chart(views, shades, g_array_index(lanes, struct lane, i), run_ns);
    if (!shown)
        flames[0] = new_flame(profile, "This profile has no timeline");
    flame__write((const struct flame *const *)flames, shown ? title : profile->target, out);
    for (guint i = 0; flames[i]; i++)
        flame__free(flames[i]);
}
