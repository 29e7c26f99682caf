/* The differential flame graph. */
#include <math.h>

#include "model/digest.h"
#include "output/comparison.h"
#include "output/flame.h"
#include "output/wording.h"

/* A frame that takes this many times as long, or as short, has the full colour. */
#define FULL_COLOUR_RATIO 1.5
/* A change within so many standard errors of the sampling stays grey. */
#define NOISE_ERRORS 2

enum {
    BASE,
    NEW,
    SIDES
};

/* What one sample of each side adds to a run, in nanoseconds or events. */
struct weights {
    double of[SIDES];
    bool events;
};

static double weight_of(const struct profile *profile)
{
    struct digest *digest = digest__of(profile);
    unsigned runs = MAX(digest->runs, 1);

    digest__free(digest);
    return (profile->event.name ? profile->event.weight : profile->sample_weight_ns) / runs;
}

static void add_stacks(struct flame *flame, const struct profile *profile, int side, double weight)
{
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
        struct flame_node *node = flame->root;

        node->values[side] += stack->samples * weight;
        for (uint32_t depth = 0; stack->samples && depth < stack->depth; depth++) {
            node = flame__child(
                flame, node,
                g_array_index(profile->frames, struct frame, stack->frames[depth]).name);
            node->values[side] += stack->samples * weight;
        }
    }
}

static double colour_of(const double values[SIDES], const struct weights *weights)
{
    double error = sqrt(values[BASE] * weights->of[BASE] + values[NEW] * weights->of[NEW]);

    if (fabs(values[NEW] - values[BASE]) <= NOISE_ERRORS * error)
        return 0;
    return fmax(-1, fmin(1, (log(values[NEW]) - log(values[BASE])) / log(FULL_COLOUR_RATIO)));
}

static void describe(const struct flame_node *node, GString *text, const void *context)
{
    const struct weights *weights = context;

    for (int side = BASE; side < SIDES; side++) {
        double value = node->values[side];
        struct figure figure = figure__estimate(value, value, value);
        g_autofree char *words =
            weights->events ? wording__number(figure, 0, " events") : wording__time(figure);

        g_string_append_printf(text, "%s: %s a run\n", side == BASE ? "base" : "new", words);
    }
    if (node->values[BASE] > 0)
        g_string_append_printf(text, "ratio: %.2f", node->values[NEW] / node->values[BASE]);
    else
        g_string_append(text, "only in new");
}

static struct flame *draw(const struct profile *const profiles[SIDES], int shown,
                          const struct weights *weights)
{
    struct flame *flame = flame__new();

    flame->heading = shown == NEW ? "New, coloured by the change from base"
                                  : "Base, coloured by what became of it";
    flame->low_label = "less in new";
    flame->high_label = "more in new";
    flame->diverging = true;
    flame->tooltip = describe;
    flame->context = weights;
    for (int side = BASE; side < SIDES; side++)
        add_stacks(flame, profiles[side], side, weights->of[side]);
    for (guint i = 0; i < flame->nodes->len; i++) {
        struct flame_node *node = flame->nodes->pdata[i];

        node->width = node->values[shown];
        node->colour = colour_of(node->values, weights);
    }
    return flame;
}

void comparison__write_flames(const struct profile *base, const struct profile *new, FILE *out)
{
    const struct profile *const profiles[SIDES] = {base, new};
    struct weights weights = {{weight_of(base), weight_of(new)}, new->event.name != NULL};
    struct flame *after = draw(profiles, NEW, &weights), *before = draw(profiles, BASE, &weights);

    flame__write((const struct flame *const[]){after, before, NULL}, new->target, out);
    flame__free(after);
    flame__free(before);
}
