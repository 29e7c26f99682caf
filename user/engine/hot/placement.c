/* Chooses, for each site, the cheapest places that run exactly as often as it does. */
#include "engine/hot/placement.h"

#include "arch/registers.h"
#include "doorbell_layout.h"

enum {
    COST_SPILL = 4,
    COST_SAVING_FLAGS = 40,
    LOOKAHEAD = 24, /* instructions searched for a dead register */
    REACH = 24,     /* instructions between a site and its counter */
    MAX_BLOCKS = 3, /* how far back a count is pushed into the blocks that lead to its site */
    MAX_INCOMING = 64,
};

/* The functions of the C library and the loader after which there may be new code to look at. */
static const struct {
    const char *name, *older_name;
    unsigned reason;
} hooked[] = {
    {"execve", NULL, DOORBELL_EXEC_PATH},     {"execveat", NULL, DOORBELL_EXEC},
    {"fexecve", NULL, DOORBELL_EXEC},         {"_Fork", "fork", DOORBELL_FORK},
    {"_dl_debug_state", NULL, DOORBELL_LOAD},
};

struct placer {
    struct placement *placement;
    const struct flow *flow;
    struct stub_count count; /* what is being placed */
};

/* The registers that are overwritten before they are read, on every path from `node`. */
static uint32_t dead_before(const struct flow *flow, uint32_t node, unsigned lookahead)
{
    const struct flow_node *here;
    uint32_t dead = 0;

    if (node == FLOW_NONE || lookahead == 0)
        return 0;
    here = &flow->nodes[node];
    switch (here->instruction.flow) {
    case FLOW_NEXT:
        dead = dead_before(flow, here->next, lookahead - 1);
        break;
    case FLOW_BRANCH:
        lookahead = lookahead * 2 / 3;
        dead = dead_before(flow, here->next, lookahead) & dead_before(flow, here->taken, lookahead);
        break;
    case FLOW_JUMP:
        dead = dead_before(flow, here->taken, lookahead - 1);
        break;
    case FLOW_RETURN:
        dead = REGISTER_SET_FLAGS;
        break;
    default:
        break;
    }
    return (dead | here->instruction.kills) & ~here->instruction.reads;
}

static uint32_t dead_at(const struct flow *flow, uint32_t node, enum point_position position)
{
    const struct flow_node *here = &flow->nodes[node];

    if (position != POINT_BEFORE)
        return dead_before(flow, position == POINT_AFTER ? here->next : here->taken, LOOKAHEAD);
    return dead_before(flow, node, LOOKAHEAD);
}

static unsigned cost_at(const struct placer *placer, uint32_t node, enum point_position position)
{
    unsigned cost = windows__cost(placer->placement->windows, placer->flow, node);
    uint32_t dead = dead_at(placer->flow, node, position);

    if (cost == WINDOW_IMPOSSIBLE)
        return cost;
    /* Samples trail the instruction that was slow, so a counter is better off before it. */
    return cost + (position != POINT_BEFORE) + (dead & REGISTER_SET_FLAGS ? 0 : COST_SAVING_FLAGS) +
           (dead & ~REGISTER_SET_FLAGS ? 0 : COST_SPILL);
}

static bool add_point(const struct placer *placer, uint32_t node, enum point_position position,
                      unsigned hook)
{
    struct placement *placement = placer->placement;
    struct point point = {placer->flow->nodes[node].instruction.address, position, hook,
                          placer->count};

    if (windows__cost(placement->windows, placer->flow, node) == WINDOW_IMPOSSIBLE)
        return false;
    windows__cover(placement->windows, placer->flow, node);
    point.count.dead = dead_at(placer->flow, node, position);
    g_array_append_val(placement->points, point);
    return true;
}

/* Whether a counter may move from one side of this instruction to the other. */
static bool may_cross(const struct placer *placer, uint32_t node)
{
    const struct instruction *instruction = &placer->flow->nodes[node].instruction;

    if (instruction->flow != FLOW_NEXT)
        return false;
    if ((instruction->traits & TRAIT_PINNED) && instruction->writes)
        return false; /* a system call, which may never return */
    return !placer->count.result_bytes || !(instruction->writes & 1U << REGISTER_RESULT);
}

static bool place_on_edges_into(const struct placer *placer, uint32_t node, unsigned blocks);

/*
 * Counts the times that control passes just before `node`, or just after it. With `blocks` above
 * 0, the edges into its block are counted if the block itself has no room.
 */
static bool place_in_run(const struct placer *placer, uint32_t node, bool after, unsigned blocks)
{
    uint32_t first, last, low, high, best_node = 0;
    enum point_position best_position = POINT_BEFORE;
    unsigned best = WINDOW_IMPOSSIBLE;

    /* Gap N lies just before node N. The counter can go in any gap from low to high. */
    flow__straight_run(placer->flow, node, &first, &last);
    low = high = node + after;
    while (low > first && node + after - low < REACH && may_cross(placer, low - 1))
        low--;
    while (high <= last && high - node < REACH && may_cross(placer, high))
        high++;

    for (uint32_t gap = low; gap <= high; gap++) {
        unsigned before = gap <= last ? cost_at(placer, gap, POINT_BEFORE) : WINDOW_IMPOSSIBLE;
        unsigned behind = gap > first ? cost_at(placer, gap - 1, POINT_AFTER) : WINDOW_IMPOSSIBLE;

        if (MIN(before, behind) < best) {
            best = MIN(before, behind);
            best_node = before <= behind ? gap : gap - 1;
            best_position = before <= behind ? POINT_BEFORE : POINT_AFTER;
        }
    }
    if (best != WINDOW_IMPOSSIBLE)
        return add_point(placer, best_node, best_position, 0);
    return low == first && blocks && place_on_edges_into(placer, first, blocks - 1);
}

static bool place_on_branch(const struct placer *placer, uint32_t node,
                            enum point_position position)
{
    const struct flow_node *branch = &placer->flow->nodes[node];
    uint32_t to = position == POINT_TAKEN ? branch->taken : branch->next;
    bool only_way_in = to != FLOW_NONE && !placer->flow->nodes[to].entered &&
                       placer->flow->nodes[to].predecessor_count == 1 &&
                       branch->taken != branch->next;

    /*
     * Where the edge has a block to itself, count there: the branch then stays where it is
     * predicted, and a rare outcome costs the common one nothing.
     */
    if (windows__cost(placer->placement->windows, placer->flow, node) != 0 && only_way_in &&
        place_in_run(placer, to, false, 0))
        return true;
    return add_point(placer, node, position, 0);
}

static bool place_on_edges_into(const struct placer *placer, uint32_t node, unsigned blocks)
{
    const struct flow_node *here = &placer->flow->nodes[node];

    if (here->entered || here->predecessor_count == 0 || here->predecessor_count > MAX_INCOMING)
        return false;
    for (uint32_t i = 0; i < here->predecessor_count; i++) {
        uint32_t from = placer->flow->predecessors[here->first_predecessor + i];
        const struct flow_node *source = &placer->flow->nodes[from];
        uint8_t flow = source->instruction.flow;
        bool placed = false;

        if (flow == FLOW_BRANCH && source->taken != source->next)
            placed = add_point(placer, from, source->taken == node ? POINT_TAKEN : POINT_AFTER, 0);
        else if (flow == FLOW_NEXT || (flow == FLOW_JUMP && source->instruction.target))
            placed = place_in_run(placer, from, flow == FLOW_NEXT, blocks);
        if (!placed)
            return false;
    }
    return true;
}

static bool has_effect(const struct site *site, unsigned outcome)
{
    return site->effect[outcome].count || site->effect[outcome].misses;
}

/* Gives a site two counters of its own, one for each outcome. */
static bool place_site(struct placement *placement, const struct site *site, unsigned counter)
{
    struct placer placer = {placement, site->flow, {.counter = counter}};
    bool placed;

    if (site->kind == SITE_BRANCH) {
        unsigned points = placement->points->len;

        for (int attempt = 0; attempt < 2; attempt++) {
            bool was_held = windows__at(placement->windows, site->address);

            g_array_set_size(placement->points, points);
            placer.count.counter = counter;
            placed = place_on_branch(&placer, site->node, POINT_AFTER);
            placer.count.counter = counter + 1;
            placed = placed && place_on_branch(&placer, site->node, POINT_TAKEN);
            /* If one edge made the branch move, the other is counted there for free. */
            if (was_held || !windows__at(placement->windows, site->address))
                break;
        }
        return placed;
    }
    if (site->kind == SITE_RETURN) {
        placer.count.result_bytes = site->result_bytes;
        placer.count.adds_result = site->counts_result;
    }
    return place_in_run(&placer, site->node, false, MAX_BLOCKS);
}

/* Sites with the same key have the same outcomes, or the one's are a split of the other's. */
static void *sharing_key(const struct site *site)
{
    struct placer placer = {.flow = site->flow};
    uint32_t first, last, node = site->node;

    if (site->kind == SITE_RETURN)
        return (void *)(site->address << 8 | site->result_bytes << 1 | site->counts_result);
    flow__straight_run(site->flow, node, &first, &last);
    while (node < last && may_cross(&placer, node))
        node++;
    return (void *)(site->flow->nodes[node].instruction.address << 8);
}

static void add_terms(struct placement *placement, const struct site *site, unsigned counter)
{
    for (unsigned i = 0; i < 2; i++) {
        /* A SITE_PASS that shares a branch's counters takes both edges. */
        struct term term = {site, site->kind == SITE_PASS ? 0 : i, counter + i};

        if (has_effect(site, term.outcome))
            g_array_append_val(placement->terms, term);
    }
}

static void place_sites(struct placement *placement, const struct plan *plan)
{
    /* Those with the fewest places to go choose first. */
    static const enum site_kind order[] = {SITE_BRANCH, SITE_RETURN, SITE_PASS};
    g_autoptr(GHashTable) counters = g_hash_table_new(NULL, NULL);

    for (size_t turn = 0; turn < G_N_ELEMENTS(order); turn++) {
        for (unsigned i = 0; i < plan->sites->len; i++) {
            const struct site *site = &g_array_index(plan->sites, struct site, i);
            unsigned points = placement->points->len;
            void *counter;

            if (site->kind != order[turn])
                continue;
            if (!g_hash_table_lookup_extended(counters, sharing_key(site), NULL, &counter)) {
                if (!place_site(placement, site, placement->counter_count)) {
                    g_array_set_size(placement->points, points);
                    continue;
                }
                counter = GUINT_TO_POINTER(placement->counter_count);
                g_hash_table_insert(counters, sharing_key(site), counter);
                placement->counter_count += 2;
            }
            add_terms(placement, site, GPOINTER_TO_UINT(counter));
            placement->counted[i] = true;
        }
    }
}

static void place_hook(struct placement *placement, const struct plan *plan,
                       const struct symbol *function, unsigned reason)
{
    struct placer placer = {placement, plan__flow_at(plan, function->address), {0}};
    uint32_t node;

    if (!placer.flow) {
        placer.flow = flow__new(plan->binary, function->address, NULL);
        if (!placer.flow)
            return;
        g_ptr_array_add(placement->flows, (void *)placer.flow);
    }
    node = placer.flow->entry;
    /* Step over a landing mark. The arguments are still whole after it, and the flags dead. */
    if (placer.flow->nodes[node].instruction.traits & TRAIT_PINNED)
        node = placer.flow->nodes[node].next;
    if (node != FLOW_NONE)
        add_point(&placer, node, POINT_BEFORE, reason);
}

static void place_hooks(struct placement *placement, const struct plan *plan)
{
    for (size_t i = 0; i < G_N_ELEMENTS(hooked); i++) {
        const struct symbol *function = binary__symbol_named(plan->binary, hooked[i].name);

        if (!function && hooked[i].older_name)
            function = binary__symbol_named(plan->binary, hooked[i].older_name);
        if (function && function->kind == SYMBOL_FUNCTION)
            place_hook(placement, plan, function, hooked[i].reason);
    }
}

static int compare_points(const void *left, const void *right)
{
    const struct point *a = left, *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (int)a->position - (int)b->position;
}

struct placement *placement__new(const struct plan *plan, struct placement_options options)
{
    struct placement *placement = g_new(struct placement, 1);

    *placement = (struct placement){
        .windows = windows__new(options.running),
        .points = g_array_new(false, false, sizeof(struct point)),
        .terms = g_array_new(false, false, sizeof(struct term)),
        .counted = g_new0(bool, plan->sites->len + 1),
        .flows = g_ptr_array_new_with_free_func((GDestroyNotify)flow__free),
    };
    if (binary__has_text_relocations(plan->binary))
        return placement;
    if (options.hooks)
        place_hooks(placement, plan);
    if (options.counters)
        place_sites(placement, plan);
    g_array_sort(placement->points, compare_points);
    return placement;
}

void placement__free(struct placement *placement)
{
    if (!placement)
        return;
    windows__free(placement->windows);
    g_array_unref(placement->points);
    g_array_unref(placement->terms);
    g_free(placement->counted);
    g_ptr_array_unref(placement->flows);
    g_free(placement);
}
