/* Makes lower bounds of the counts that a function unlike its twin's could add to. */
#include "binary/scopes.h"
#include "discover/planner.h"

#define WHY "code that differs from the twin may hold copies: build the twin from the same source"

void differences__add_gap(struct planner *planner, const struct operation *operation)
{
    const GArray *gaps = planner->plan->gaps;

    if (!operation)
        return;
    for (unsigned i = 0; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);

        if (gap->operation == operation && g_str_equal(gap->why, WHY))
            return;
    }
    catalog__mark_found(planner->catalog, operation);
    planner__add_gap(planner, &(struct copy){.operation = operation}, false, WHY);
    if (operation->role == ROLE_SEND)
        differences__add_gap(planner, catalog__with_role(planner->catalog, ROLE_ANY_SEND));
}

/* The twin tells what its own version of a function holds, but the running one may hold more. */
void differences__plan(struct planner *planner)
{
    if (!planner->copies->len || !binary__twin_may_hide_operations(planner->binary))
        return;
    catalog__findings(planner->catalog)->hidden = planner->plan->hides_copies = true;
    for (unsigned id = 0; id < catalog__size(planner->catalog); id++) {
        const struct operation *operation = catalog__get(planner->catalog, id);

        if (catalog__was_found(planner->catalog, operation) &&
            (operation->can_miss || !binary__has_own_symbols(planner->binary)))
            differences__add_gap(planner, operation);
    }
}
