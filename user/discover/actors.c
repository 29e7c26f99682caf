/* Lists the actor types of a binary, and counts each one's steps where actor_step is counted. */
#include <string.h>

#include "discover/handlers.h"

/* The type whose step is called `symbol`, or NULL for a step that has no type in its name. */
static char *type_name(const struct preset *preset, const char *symbol)
{
    g_autofree char *name = g_strndup(symbol, strcspn(symbol, "."));

    if (!g_str_has_suffix(name, preset->step_suffix) || strcmp(name, "actor_step") == 0)
        return NULL;
    return g_strndup(name, strlen(name) - strlen(preset->step_suffix));
}

static void plan_step(struct planner *planner, const struct copy *step, GHashTable *tables)
{
    Dwarf_Die die = step->die;
    const struct symbol *symbol = binary__function_at(planner->binary, step->address);
    const char *linked = step->inlined ? dwarf_diename(&die) : symbol ? symbol->name : NULL;
    g_autofree char *name = linked ? type_name(catalog__preset(planner->catalog), linked) : NULL;
    struct copy copy = *step;

    if (!name)
        return;
    copy.operation = catalog__detail(planner->catalog, name, ROLE_ACTOR, NULL);
    for (unsigned i = 0; i < copy.ranges->len; i++)
        planner__add_span(planner, copy.operation,
                          g_array_index(copy.ranges, struct address_range, i),
                          copy.depth + TYPE_DEPTH);
    if (copy.remainder)
        return;
    if (copy.flow)
        calls__plan(planner, &copy);
    else
        planner__add_gap(planner, &copy, false, "its step cannot be decoded");
    if (copy.inlined)
        return;
    struct actor_type type = {g_steal_pointer(&name), copy.address, copy.flow, copy.operation};

    g_array_append_val(planner->plan->actor_types, type);
    if (copy.flow)
        handlers__plan(planner, &copy, tables);
}

void actors__plan(struct planner *planner)
{
    g_autoptr(GHashTable) tables = NULL;

    for (unsigned i = 0; i < planner->copies->len; i++) {
        const struct copy *copy = &g_array_index(planner->copies, struct copy, i);

        if (copy->operation->role != ROLE_STEP)
            continue;
        if (!tables)
            tables = dispatch__tables(planner);
        plan_step(planner, copy, tables);
    }
    watches__plan(planner);
}

void actors__clear_type(void *type)
{
    g_free(((struct actor_type *)type)->name);
}
