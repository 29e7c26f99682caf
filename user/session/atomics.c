/* Counts the locked instructions that run exactly as often as something that is counted already. */
#include "session/atomics.h"

#define NO_COUNT figure__absent("")

/* How often the straight run first..last ran, if the site lies in it or leads to it. */
static struct figure runs_by(const struct hot *hot, const struct site *site, uint32_t first,
                             uint32_t last)
{
    const struct flow *flow = site->flow;
    const struct flow_node *start = &flow->nodes[first], *branch = &flow->nodes[site->node];

    if (site->node >= first && site->node <= last) {
        struct figure runs = hot__read_outcome(hot, site, 0);

        return site->kind == SITE_PASS ? runs : figure__add(runs, hot__read_outcome(hot, site, 1));
    }
    if (site->kind != SITE_BRANCH || start->entered || start->predecessor_count != 1 ||
        flow->predecessors[start->first_predecessor] != site->node || branch->next == branch->taken)
        return NO_COUNT;
    return hot__read_outcome(hot, site, branch->taken == first);
}

/* Whether the counters saw every process that ran the site, from its start. */
static bool is_whole(const struct site *site, const struct operation_profile *operation)
{
    return !site->counts_result && operation && operation->count_methods == METHOD_HOT_COUNTERS &&
           operation->total.count.kind == FIGURE_EXACT &&
           operation->total.misses.kind == FIGURE_EXACT;
}

static struct figure count_at(const struct hot *hot, const struct plan *plan, uint64_t address,
                              struct operation_profile *const *out)
{
    const struct flow *flow = plan__flow_at(plan, address);
    uint32_t node = flow ? flow__find(flow, address) : FLOW_NONE, first, last;

    if (node == FLOW_NONE)
        return NO_COUNT;
    flow__straight_run(flow, node, &first, &last);
    for (unsigned i = 0; i < plan->sites->len; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);
        struct figure runs = site->flow == flow && is_whole(site, out[site->operation->id])
                                 ? runs_by(hot, site, first, last)
                                 : NO_COUNT;

        if (runs.kind == FIGURE_EXACT)
            return runs;
    }
    return NO_COUNT;
}

/* NULL too if several files have had that path, as the model cannot tell them apart. */
static const struct plan *plan_of(const GList *plans, const char *object)
{
    const struct plan *found = NULL;

    for (; plans; plans = plans->next) {
        const struct plan *plan = plans->data;

        if (g_strcmp0(binary__path(plan->binary), object) != 0)
            continue;
        if (found)
            return NULL;
        found = plan;
    }
    return found;
}

void atomics__count(struct profile *profile, const struct counting *counting,
                    struct operation_profile *const *out)
{
    g_autoptr(GList) plans = g_hash_table_get_values(counting->survey->plans);
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);

    for (guint i = 0; counting->hot && i < profile->stacks->len; i++) {
        const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
        struct atomic_count count = {.address = stack->atomic};
        const struct plan *plan;

        if (!stack->atomic || !stack->depth)
            continue;
        count.object =
            g_array_index(profile->frames, struct frame, stack->frames[stack->depth - 1]).object;
        if (!g_hash_table_add(seen, g_bytes_new(&count, offsetof(struct atomic_count, count))))
            continue;
        plan = plan_of(plans, count.object);
        count.count = plan ? count_at(counting->hot, plan, count.address, out) : NO_COUNT;
        if (figure__known(count.count))
            g_array_append_val(profile->atomic_counts, count);
    }
}
