/* Folded stacks. Lines are sorted and merged as lists of labels, so none is held in memory. */
#include <inttypes.h>
#include <math.h>

#include "output/format.h"
#include "output/text.h"

/* Each name as it is written. Equal labels are equal pointers. */
struct labels {
    GStringChunk *texts;
    const char **threads, **frames;
    const char *cut;
};

static const char *make_label(struct labels *labels, const char *name, const char *suffix)
{
    g_autofree char *printable = text__printable(*name ? name : "[unnamed]");
    g_autoptr(GString) label = g_string_new(printable);
    const char *space = strrchr(printable, ' ');

    /* Readers take a number after a space for a second weight, and a leading # for a comment. */
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        label->str[space - printable] = '_';
    if (label->str[0] == '#')
        g_string_insert(g_string_erase(label, 0, 1), 0, "\\x23");
    g_string_replace(label, ";", "\\x3b", 0);
    return g_string_chunk_insert_const(labels->texts, g_string_append(label, suffix)->str);
}

static void labels__init(struct labels *labels, const struct views *views)
{
    const GArray *frames = views->profile->frames;

    labels->texts = g_string_chunk_new(4096);
    labels->cut = make_label(labels, "[cut]", "");
    labels->threads = g_new0(const char *, views->threads->len);
    labels->frames = g_new0(const char *, frames->len);
    for (guint i = 0; i < views->threads->len; i++)
        labels->threads[i] =
            make_label(labels, g_array_index(views->threads, struct thread_view, i).label, "");
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = &g_array_index(frames, struct frame, i);
        const char *inlined = frame->inlined ? "_[i]" : "";

        labels->frames[i] = make_label(labels, frame->name, frame->kernel ? "_[k]" : inlined);
    }
}

static void labels__clear(struct labels *labels)
{
    g_string_chunk_free(labels->texts);
    g_free(labels->threads);
    g_free(labels->frames);
}

/* The label at that place in a stack's line, or NULL past its end. */
static inline const char *label_at(const struct labels *labels, const struct stack *stack,
                                   uint32_t place)
{
    uint32_t first_frame = stack->whole ? 1 : 2;

    if (place < first_frame)
        return place ? labels->cut : labels->threads[stack->thread];
    place -= first_frame;
    return place < stack->depth ? labels->frames[stack->frames[place]] : NULL;
}

/* The byte of the line at `at`, which is in or just after the label at that place. */
static int byte_at(const struct labels *labels, const struct stack *stack, uint32_t place,
                   const char *at)
{
    if (*at)
        return (unsigned char)*at;
    return label_at(labels, stack, place + 1) ? ';' : '\0';
}

/* Orders two stacks as strcmp would order their lines, weights aside. */
static gint compare_lines(gconstpointer left, gconstpointer right, gpointer labels)
{
    const struct stack *a = *(const struct stack *const *)left;
    const struct stack *b = *(const struct stack *const *)right;

    for (uint32_t place = 0;; place++) {
        const char *x = label_at(labels, a, place), *y = label_at(labels, b, place);

        if (!x || !y)
            return (x != NULL) - (y != NULL);
        if (x == y)
            continue;
        for (; *x && *x == *y; y++)
            x++;
        return byte_at(labels, a, place, x) - byte_at(labels, b, place, y);
    }
}

static void write_line(const struct labels *labels, const struct stack *stack, uint64_t weight,
                       FILE *out)
{
    const char *label;

    for (uint32_t place = 0; (label = label_at(labels, stack, place)); place++) {
        if (place)
            putc_unlocked(';', out);
        fputs_unlocked(label, out);
    }
    fprintf(out, " %" PRIu64 "\n", weight);
}

/* Samples; or the events that they stand for; or microseconds of wall time if waits were measured.
 */
static double weight_of(const struct profile *profile, const struct stack *stack)
{
    if (profile->event.name)
        return stack->samples * profile->event.weight;
    return profile->samples.has_waits ? waits__stack_ns(profile, stack) / 1000 : stack->samples;
}

void folded__write(const struct views *views, FILE *out)
{
    const GArray *stacks = views->profile->stacks;
    g_autoptr(GPtrArray) order = g_ptr_array_sized_new(stacks->len);
    struct labels labels;
    double weight = 0;

    if (views->profile->event.name)
        fprintf(out, "# weights are %s, not time\n", views->profile->event.name);
    labels__init(&labels, views);
    for (guint i = 0; i < stacks->len; i++)
        g_ptr_array_add(order, &g_array_index(stacks, struct stack, i));
    g_ptr_array_sort_with_data(order, compare_lines, &labels);
    for (guint i = 0; i < order->len && !ferror(out); i++) {
        const struct stack *stack = order->pdata[i];

        weight += weight_of(views->profile, stack);
        if (i + 1 < order->len && !compare_lines(&order->pdata[i], &order->pdata[i + 1], &labels))
            continue;
        if (llround(weight))
            write_line(&labels, stack, llround(weight), out);
        weight = 0;
    }
    labels__clear(&labels);
}
