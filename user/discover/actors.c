/* Lists the actor types of a binary. */
#include <string.h>

#include "discover/planner.h"

/* The type whose step is called `symbol`, or NULL for a step that has no type in its name. */
static char *type_name(const struct preset *preset, const char *symbol)
{
    g_autofree char *name = g_strndup(symbol, strcspn(symbol, "."));

    if (!g_str_has_suffix(name, preset->step_suffix) || strcmp(name, "actor_step") == 0)
        return NULL;
    return g_strndup(name, strlen(name) - strlen(preset->step_suffix));
}

void actors__plan(struct planner *planner)
{
    for (unsigned i = 0; i < planner->copies->len; i++) {
        const struct copy *copy = &g_array_index(planner->copies, struct copy, i);
        const struct symbol *symbol = binary__function_at(planner->binary, copy->address);
        struct actor_type type = {.step = copy->address, .flow = copy->flow};

        if (copy->operation->role != ROLE_STEP || copy->inlined || copy->remainder || !symbol)
            continue;
        type.name = type_name(catalog__preset(planner->catalog), symbol->name);
        if (type.name)
            g_array_append_val(planner->plan->actor_types, type);
    }
}

void actors__clear_type(void *type)
{
    g_free(((struct actor_type *)type)->name);
}
