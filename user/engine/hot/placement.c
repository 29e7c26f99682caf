/*
 * Counts each site at the cheapest places that run exactly as often as it does. Where its own block
 * has no room, what flows into a block flows out again, so a sum of other counters does as well.
 */
#include "engine/hot/placement.h"

#include "doorbell_layout.h"

enum {
    REACH = 24,    /* instructions between a site and its counter */
    MAX_DEPTH = 4, /* steps from a site's block to the blocks that count for it */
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

/* The counting of one outcome of one site. A step that fails adds nothing. */
struct placer {
    struct placement *placement;
    const struct site *site;
    unsigned outcome;
    struct stub_count count;
    int sign;
    unsigned depth;    /* the steps left */
    unsigned max_cost; /* of one point */
};

struct checkpoint {
    unsigned points, terms;
};

static bool count_block(struct placer placer, uint32_t node, bool after);
static bool count_edge(struct placer placer, uint32_t branch, enum point_position position);

static struct checkpoint checkpoint(const struct placement *placement)
{
    return (struct checkpoint){placement->points.list->len, placement->terms->len};
}

/* Returns `placed`, and if that is false, takes back all since the checkpoint. */
static bool settle(struct placement *placement, struct checkpoint checkpoint, bool placed)
{
    if (!placed) {
        g_array_set_size(placement->points.list, checkpoint.points);
        g_array_set_size(placement->terms, checkpoint.terms);
    }
    return placed;
}

static struct placer deeper(struct placer placer, int sign)
{
    placer.depth--;
    placer.sign *= sign;
    return placer;
}

static unsigned cost_at(struct placer placer, uint32_t node, enum point_position position)
{
    struct spot spot = {placer.site->flow, node, position};

    return points__cost(&placer.placement->points, spot, placer.count);
}

static bool count_at(struct placer placer, uint32_t node, enum point_position position)
{
    struct spot spot = {placer.site->flow, node, position};
    struct term term = {placer.site, placer.outcome, 0, placer.sign};

    if (cost_at(placer, node, position) > placer.max_cost)
        return false;
    term.counter = points__add_counter(&placer.placement->points, spot, placer.count) +
                   (placer.count.result_bytes ? placer.outcome : 0);
    g_array_append_val(placer.placement->terms, term);
    return true;
}

/* Whether a counter may move from one side of this instruction to the other. */
static bool may_cross(struct placer placer, uint32_t node)
{
    const struct instruction *instruction = &placer.site->flow->nodes[node].instruction;

    if (instruction->flow != FLOW_NEXT)
        return false;
    if ((instruction->traits & TRAIT_PINNED) && instruction->writes)
        return false; /* a system call, which may never return */
    return !placer.count.result_bytes || !(instruction->writes & 1U << placer.count.tested);
}

/* The gaps between instructions that one counter could stand in. Gap N lies just before node N. */
struct stretch {
    uint32_t first, last; /* nodes: the straight run */
    uint32_t low, high;   /* gaps */
};

static struct stretch stretch_around(struct placer placer, uint32_t node, bool after)
{
    struct stretch s = {.low = node + after, .high = node + after};

    flow__straight_run(placer.site->flow, node, &s.first, &s.last);
    while (s.low > s.first && node + after - s.low < REACH && may_cross(placer, s.low - 1))
        s.low--;
    while (s.high <= s.last && s.high - node < REACH && may_cross(placer, s.high))
        s.high++;
    return s;
}

static bool count_in_stretch(struct placer placer, struct stretch s)
{
    enum point_position position = POINT_BEFORE;
    unsigned best = WINDOW_IMPOSSIBLE;
    uint32_t node = 0;

    for (uint32_t gap = s.low; gap <= s.high; gap++) {
        unsigned before = gap <= s.last ? cost_at(placer, gap, POINT_BEFORE) : WINDOW_IMPOSSIBLE;
        unsigned behind = gap > s.first ? cost_at(placer, gap - 1, POINT_AFTER) : WINDOW_IMPOSSIBLE;

        if (MIN(before, behind) < best) {
            best = MIN(before, behind);
            node = before <= behind ? gap : gap - 1;
            position = before <= behind ? POINT_BEFORE : POINT_AFTER;
        }
    }
    return best != WINDOW_IMPOSSIBLE && count_at(placer, node, position);
}

/* Counts the edges into `node`, but for the one from `except`. */
static bool count_incoming(struct placer placer, uint32_t node, uint32_t except)
{
    const struct flow *flow = placer.site->flow;
    const struct flow_node *here = &flow->nodes[node];
    struct checkpoint start = checkpoint(placer.placement);
    bool placed =
        !here->entered && here->predecessor_count && here->predecessor_count <= MAX_INCOMING;

    for (uint32_t i = 0; placed && i < here->predecessor_count; i++) {
        uint32_t from = flow->predecessors[here->first_predecessor + i];
        const struct flow_node *source = &flow->nodes[from];
        uint8_t kind = source->instruction.flow;

        if (from == except)
            continue;
        if (kind == FLOW_BRANCH && source->taken != source->next)
            placed = count_edge(placer, from, source->taken == node ? POINT_TAKEN : POINT_AFTER);
        else
            placed = (kind == FLOW_NEXT || (kind == FLOW_JUMP && source->instruction.target)) &&
                     count_block(placer, from, kind == FLOW_NEXT);
    }
    return settle(placer.placement, start, placed);
}

static bool count_outgoing(struct placer placer, struct stretch s)
{
    struct checkpoint start = checkpoint(placer.placement);

    return s.high == s.last && placer.site->flow->nodes[s.last].instruction.flow == FLOW_BRANCH &&
           settle(placer.placement, start,
                  count_edge(placer, s.last, POINT_AFTER) &&
                      count_edge(placer, s.last, POINT_TAKEN));
}

/* Counts the times that control passes just before `node`, or just after it. */
static bool count_block(struct placer placer, uint32_t node, bool after)
{
    struct stretch s = stretch_around(placer, node, after);
    struct placer for_free = placer;

    for_free.depth = for_free.max_cost = 0;
    if ((placer.depth && count_outgoing(for_free, s)) || count_in_stretch(placer, s))
        return true;
    return placer.depth &&
           ((s.low == s.first && count_incoming(deeper(placer, 1), s.first, FLOW_NONE)) ||
            count_outgoing(deeper(placer, 1), s));
}

/* All that reaches a branch, less its other edge, which may have to be counted `directly`. */
static bool count_difference(struct placer placer, uint32_t branch, enum point_position position,
                             bool directly)
{
    struct checkpoint start = checkpoint(placer.placement);
    struct placer other = deeper(placer, -1);

    if (directly)
        other.depth = 0;
    return settle(placer.placement, start,
                  count_edge(other, branch, position == POINT_TAKEN ? POINT_AFTER : POINT_TAKEN) &&
                      count_block(deeper(placer, 1), branch, false));
}

static bool count_edge(struct placer placer, uint32_t branch, enum point_position position)
{
    const struct flow *flow = placer.site->flow;
    const struct flow_node *here = &flow->nodes[branch];
    uint32_t to = position == POINT_TAKEN ? here->taken : here->next;
    bool is_edge = to != FLOW_NONE && here->taken != here->next;
    struct checkpoint start = checkpoint(placer.placement);
    struct placer direct = placer;

    /* A block that only this edge leads to is best: a rare outcome then costs the other nothing. */
    direct.depth = 0;
    if (!windows__at(placer.placement->points.windows, here->instruction.address) && is_edge &&
        !flow->nodes[to].entered && flow->nodes[to].predecessor_count == 1 &&
        count_block(direct, to, false))
        return true;
    if (count_at(placer, branch, position))
        return true;
    if (!placer.depth)
        return false;
    /* The second way is all that arrives where the edge ends, less the other edges there. */
    return count_difference(placer, branch, position, true) ||
           settle(placer.placement, start,
                  is_edge && count_incoming(deeper(placer, -1), to, branch) &&
                      count_block(deeper(placer, 1), to, false)) ||
           count_difference(placer, branch, position, false);
}

static bool count_outcome(struct placement *placement, const struct site *site, unsigned outcome)
{
    struct placer placer = {placement, site, outcome, {0}, 1, MAX_DEPTH, WINDOW_IMPOSSIBLE - 1};

    if (!site->effect[outcome].count && !site->effect[outcome].misses)
        return true;
    if (site->kind == SITE_BRANCH)
        return count_edge(placer, site->node, outcome ? POINT_TAKEN : POINT_AFTER);
    if (site->kind != SITE_PASS) {
        placer.count.tested = site->tested;
        placer.count.result_bytes = site->result_bytes;
        placer.count.adds_result = site->counts_result;
    }
    return count_block(placer, site->node, false);
}

static bool count_site(struct placement *placement, const struct site *site)
{
    const struct windows *windows = placement->points.windows;
    struct checkpoint start = checkpoint(placement);
    bool was_held = windows__at(windows, site->address);
    bool placed = count_outcome(placement, site, 0) &&
                  (site->kind == SITE_PASS || count_outcome(placement, site, 1));

    /* If one edge made the branch move, the other is counted there with no jumps of its own. */
    if (site->kind == SITE_BRANCH && !was_held && windows__at(windows, site->address)) {
        settle(placement, start, false);
        return count_site(placement, site);
    }
    return settle(placement, start, placed);
}

static void place_sites(struct placement *placement, const struct plan *plan)
{
    /* Those with the fewest places to go choose first. */
    static const enum site_kind order[] = {SITE_BRANCH, SITE_RETURN, SITE_REGISTER, SITE_PASS};

    for (unsigned i = 0; i < plan->sites->len; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);

        if (site->kind == SITE_REGISTER)
            points__reserve(&placement->points, site->flow, site->tested);
    }
    /* The details come last, so that they share the operations' counters and take no one's place.
     */
    for (size_t turn = 0; turn < 2 * G_N_ELEMENTS(order); turn++) {
        for (unsigned i = 0; i < plan->sites->len; i++) {
            const struct site *site = &g_array_index(plan->sites, struct site, i);

            if (site->kind == order[turn % G_N_ELEMENTS(order)] &&
                role__is_detail(site->operation->role) == (turn >= G_N_ELEMENTS(order)))
                placement->counted[i] = count_site(placement, site);
        }
    }
}

static void place_hook(struct placement *placement, const struct plan *plan,
                       const struct symbol *function, unsigned reason)
{
    struct spot spot = {plan__flow_at(plan, function->address), 0, POINT_BEFORE};

    if (!spot.flow) {
        spot.flow = flow__new(plan->binary, function->address, NULL);
        if (!spot.flow)
            return;
        g_ptr_array_add(placement->flows, (void *)spot.flow);
    }
    spot.node = spot.flow->entry;
    /* Step over a landing mark. The arguments are still whole after it, and the flags dead. */
    if (spot.flow->nodes[spot.node].instruction.traits & TRAIT_PINNED)
        spot.node = spot.flow->nodes[spot.node].next;
    if (spot.node != FLOW_NONE)
        points__add_hook(&placement->points, spot, reason);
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

struct placement *placement__new(const struct plan *plan, struct placement_options options)
{
    struct placement *placement = g_new(struct placement, 1);

    *placement = (struct placement){
        .terms = g_array_new(false, false, sizeof(struct term)),
        .counted = g_new0(bool, plan->sites->len + 1),
        .flows = g_ptr_array_new_with_free_func((GDestroyNotify)flow__free),
    };
    points__init(&placement->points, options.running);
    if (binary__has_text_relocations(plan->binary))
        return placement;
    if (options.hooks)
        place_hooks(placement, plan);
    if (options.counters)
        place_sites(placement, plan);
    points__sort(&placement->points);
    return placement;
}

void placement__free(struct placement *placement)
{
    if (!placement)
        return;
    points__clear(&placement->points);
    g_array_unref(placement->terms);
    g_free(placement->counted);
    g_ptr_array_unref(placement->flows);
    g_free(placement);
}
