/* The storage and the order of the actor types. */
#include "model/actors.h"

#include <string.h>

static void clear_actor(gpointer actor)
{
    g_array_unref(((struct actor_profile *)actor)->handlers);
}

GArray *actors__new(void)
{
    GArray *actors = g_array_new(false, true, sizeof(struct actor_profile));

    g_array_set_clear_func(actors, clear_actor);
    return actors;
}

struct actor_profile *actors__get(GArray *actors, const char *name)
{
    struct figure untimed = figure__absent("no ask was seen to end");
    struct actor_profile added = {
        .name = name,
        .asks = {.mean = untimed, .p50 = untimed, .p95 = untimed, .p99 = untimed, .max = untimed},
    };

    for (unsigned i = 0; i < actors->len; i++)
        if (strcmp(g_array_index(actors, struct actor_profile, i).name, name) == 0)
            return &g_array_index(actors, struct actor_profile, i);
    added.handlers = g_array_new(false, true, sizeof(struct handler_profile));
    g_array_append_val(actors, added);
    return &g_array_index(actors, struct actor_profile, actors->len - 1);
}

static int descending(double left, double right)
{
    return (left < right) - (left > right);
}

static int compare_handlers(gconstpointer a, gconstpointer b)
{
    const struct handler_profile *left = a, *right = b;

    return descending((double)left->samples, (double)right->samples)
               ?: descending(left->steps.value, right->steps.value)
               ?: strcmp(left->name, right->name);
}

static int compare_actors(gconstpointer a, gconstpointer b)
{
    const struct actor_profile *left = a, *right = b;

    return descending((double)left->samples, (double)right->samples)
               ?: descending(left->steps.value, right->steps.value)
               ?: strcmp(left->name, right->name);
}

void actors__sort(GArray *actors)
{
    g_array_sort(actors, compare_actors);
    for (unsigned i = 0; i < actors->len; i++)
        g_array_sort(g_array_index(actors, struct actor_profile, i).handlers, compare_handlers);
}

bool actors__was_asked(const struct actor_profile *actor)
{
    return actor->asks.count.value > 0 || actor->asks.timeouts.value > 0;
}
