/* Counts the locked instructions that run exactly as often as something that is counted already. */
#include "session/atomics.h"

#define NO_COUNT figure__absent("")
/* How many branches may lie between a counter and the instruction. */
#define MAX_BRANCHES 4

struct counters {
    const struct hot *hot;
    const struct plan *plan;
    const struct flow *flow;
    struct operation_profile *const *out;
};

/* Whether the counters saw every process that ran the site, from its start. */
static bool is_whole(const struct site *site, const struct operation_profile *operation)
{
    return !site->counts_result && operation && operation->count_methods == METHOD_HOT_COUNTERS &&
           operation->total.count.kind == FIGURE_EXACT &&
           operation->total.misses.kind == FIGURE_EXACT;
}

/* By a site in first..last: one outcome of a branch, or with -1 every time that it ran. */
static struct figure counted(const struct counters *counters, uint32_t first, uint32_t last,
                             int outcome)
{
    for (unsigned i = 0; i < counters->plan->sites->len; i++) {
        const struct site *site = &g_array_index(counters->plan->sites, struct site, i);
        struct figure hits;

        if (site->flow != counters->flow || site->node < first || site->node > last ||
            (outcome >= 0 && site->kind != SITE_BRANCH) ||
            !is_whole(site, counters->out[site->operation->id]))
            continue;
        hits = hot__read_outcome(counters->hot, site, MAX(outcome, 0));
        if (outcome < 0 && site->kind != SITE_PASS)
            hits = figure__add(hits, hot__read_outcome(counters->hot, site, 1));
        if (hits.kind == FIGURE_EXACT)
            return hits;
    }
    return NO_COUNT;
}

/* One edge of a branch runs as often as the branch, less the other edge. */
static struct figure runs_of(const struct counters *counters, uint32_t node)
{
    const struct flow *flow = counters->flow;
    double elsewhere = 0;

    for (unsigned branches = 0; branches < MAX_BRANCHES; branches++) {
        const struct flow_node *branch;
        uint32_t first, last;
        struct figure hits;

        flow__straight_run(flow, node, &first, &last);
        hits = counted(counters, first, last, -1);
        if (figure__known(hits))
            return figure__exact(MAX(hits.value - elsewhere, 0));
        if (flow->nodes[first].entered || flow->nodes[first].predecessor_count != 1)
            break;
        node = flow->predecessors[flow->nodes[first].first_predecessor];
        branch = &flow->nodes[node];
        if (branch->instruction.flow == FLOW_JUMP)
            continue;
        if (branch->instruction.flow != FLOW_BRANCH || branch->next == branch->taken)
            break;
        hits = counted(counters, node, node, branch->taken == first);
        if (figure__known(hits))
            return figure__exact(MAX(hits.value - elsewhere, 0));
        hits = counted(counters, node, node, branch->taken != first);
        if (!figure__known(hits))
            break;
        elsewhere += hits.value;
    }
    return NO_COUNT;
}

static struct figure count_at(const struct hot *hot, const struct plan *plan, uint64_t address,
                              struct operation_profile *const *out)
{
    const struct counters counters = {hot, plan, plan__flow_at(plan, address), out};
    uint32_t node = counters.flow ? flow__find(counters.flow, address) : FLOW_NONE;

    return node == FLOW_NONE ? NO_COUNT : runs_of(&counters, node);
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
