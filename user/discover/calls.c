/* Counts a function by its calls, and an out-of-line queue function by its results. */
#include "arch/registers.h"
#include "discover/region.h"

#define RESULT_SET (1U << REGISTER_RESULT)
#define DEFAULT_RESULT_BYTES 4
/* How many instructions a search goes back before it gives up. */
#define MAX_DISTANCE 4096

static void plan_out_of_line(struct planner *planner, const struct copy *copy)
{
    const struct flow *flow = copy->flow;
    uint32_t node = flow__find(flow, copy->address);

    if (node == FLOW_NONE) {
        planner__add_gap(planner, copy, false, "its symbol is not at an instruction");
        return;
    }
    const struct flow_node *entry = &flow->nodes[node];
    unsigned gaps = planner->plan->gaps->len;
    /* A loop back to the first instruction is not a call. */
    for (uint32_t i = 0; i < entry->predecessor_count; i++) {
        uint32_t from = flow->predecessors[entry->first_predecessor + i];

        if (flow->nodes[from].taken == node)
            planner__count_transfer(planner, copy, from, -1);
    }
    if (planner->plan->gaps->len == gaps)
        planner__add_site(planner, copy, SITE_PASS, node)->effect[0].count = 1;
}

/* A compiler hoists, merges and vectorises other instructions, but runs these as the source does.
 */
static bool is_anchor(const struct region *region, uint32_t node)
{
    const struct instruction *step = &region->flow->nodes[node].instruction;

    return region->labels[node].copy &&
           (step->flow == FLOW_BRANCH || step->flow == FLOW_CALL || (step->traits & TRAIT_LOCKED));
}

/* Whether each way to `node` comes from `first`, with no decision of the caller's in between. */
static bool follows(const struct region *region, uint32_t node, uint32_t first, bool *seen,
                    unsigned distance)
{
    const struct flow *flow = region->flow;
    const struct flow_node *to = &flow->nodes[node];

    if (node == first || seen[node])
        return true;
    seen[node] = true;
    if (to->entered || distance > MAX_DISTANCE ||
        (to->instruction.flow == FLOW_BRANCH && !region->labels[node].copy))
        return false;
    for (uint32_t i = 0; i < to->predecessor_count; i++)
        if (!follows(region, flow->predecessors[to->first_predecessor + i], first, seen,
                     distance + 1))
            return false;
    return true;
}

/* Whether the function's own code can lead back to `node`, which is then in its loop. */
static bool repeats(const struct region *region, uint32_t node)
{
    const struct flow *flow = region->flow;
    g_autofree bool *seen = flow__new_marks(flow);
    g_autoptr(GArray) work = g_array_new(false, false, sizeof(uint32_t));

    g_array_append_val(work, node);
    for (unsigned i = 0; i < work->len; i++) {
        uint32_t from = g_array_index(work, uint32_t, i);

        if (flow->nodes[from].instruction.flow == FLOW_BRANCH && !region->labels[from].copy)
            continue;
        for (unsigned outcome = 0; outcome < 2; outcome++) {
            uint32_t to = region__edge(region, from, outcome);

            if (to != FLOW_NONE && !seen[to]) {
                seen[to] = true;
                g_array_append_val(work, to);
            }
        }
    }
    return seen[node];
}

/* The anchor that runs once in each call of an inlined copy, or FLOW_NONE if none is proved to. */
static uint32_t find_entry(const struct region *region, const struct copy *copy)
{
    const struct flow *flow = region->flow;
    Dwarf_Die die = copy->die;
    Dwarf_Addr address = copy->address;
    uint32_t first, last;

    if (!scope__entry(region->binary, &die, &address))
        address = copy->address;
    uint32_t entry = flow__find(flow, address);
    if (entry == FLOW_NONE)
        return FLOW_NONE;
    flow__straight_run(flow, entry, &first, &last);
    while (entry <= last && !is_anchor(region, entry))
        entry++;
    if (entry > last || repeats(region, entry))
        return FLOW_NONE;

    g_autofree bool *seen = flow__new_marks(flow);
    for (uint32_t i = 0; i < flow->count; i++) {
        /* A second instruction from the same place in the source means an unrolled caller. */
        if (i != entry && is_anchor(region, i) &&
            (region->labels[i].position == region->labels[entry].position ||
             !follows(region, i, entry, seen, 0)))
            return FLOW_NONE;
    }
    return entry;
}

void calls__plan(struct planner *planner, const struct copy *copy)
{
    struct region region;

    if (!copy->inlined) {
        plan_out_of_line(planner, copy);
        return;
    }
    region__init(&region, planner->binary, copy, 1);
    uint32_t entry = copy->ranges->len ? find_entry(&region, copy) : FLOW_NONE;
    if (entry == FLOW_NONE)
        planner__add_gap(
            planner, copy, false,
            "an inlined copy has no instruction that is sure to run once in each call");
    else
        planner__add_site(planner, copy, SITE_PASS, entry)->effect[0].count = 1;
    region__clear(&region);
}

/* Whether some path to `node` computes a value that only the caller can want. */
static bool sets_result(const struct flow *flow, uint32_t node, bool *seen, unsigned distance)
{
    const struct flow_node *to = &flow->nodes[node];

    for (uint32_t i = 0; i < to->predecessor_count && distance < MAX_DISTANCE; i++) {
        uint32_t from = flow->predecessors[to->first_predecessor + i];
        const struct instruction *step = &flow->nodes[from].instruction;

        if (seen[from] || step->flow == FLOW_CALL)
            continue;
        seen[from] = true;
        if (step->writes & RESULT_SET) {
            if (!step->stored)
                return true;
        } else if (!(step->reads & RESULT_SET) && sets_result(flow, from, seen, distance + 1)) {
            return true;
        }
    }
    return false;
}

/* A compiler drops a result that no caller reads, and clang does not rename the function. */
static bool always_returns_result(const struct flow *flow)
{
    g_autofree bool *seen = flow__new_marks(flow);
    bool set = false;

    for (uint32_t i = 0; i < flow->count; i++) {
        const struct flow_node *node = &flow->nodes[i];

        if (flow_node__jumps_away(node))
            return false;
        set = set || (node->instruction.flow == FLOW_RETURN && sets_result(flow, i, seen, 0));
    }
    return set;
}

bool calls__plan_returns(struct planner *planner, const struct copy *copy)
{
    unsigned size = copy->described ? region__result_size(copy) : DEFAULT_RESULT_BYTES;

    if (copy->clone || size == 0 || size > sizeof(uint64_t) || !always_returns_result(copy->flow))
        return false;
    for (uint32_t i = 0; i < copy->flow->count; i++) {
        if (copy->flow->nodes[i].instruction.flow != FLOW_RETURN)
            continue;
        struct site *site = planner__add_site(planner, copy, SITE_RETURN, i);

        site->effect[0].count = 1;
        site->effect[1].misses = 1;
        site->tested = REGISTER_RESULT;
        site->result_bytes = size;
        site->counts_result = copy->batch;
    }
    return true;
}
