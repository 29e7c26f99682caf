/*
 * Counts the copies of a queue function that moves one message, at the branch that tests for full
 * or empty. That is a branch after which the function is sure to write memory on just one side.
 */
#include <string.h>

#include "discover/region.h"

/* How many instructions may lie between a test and the first write. */
#define MAX_DISTANCE 256

enum verdict {
    UNSEEN,
    NO,
    YES
};

struct analysis {
    struct planner *planner;
    const char *function;
    struct region region;
    uint8_t *commits;    /* enum verdict, for each node */
    uint8_t *success;    /* for each test, its successful outcome plus 1 */
    bool *merged;        /* a store in a tail that several copies share */
    uint64_t first_line; /* of the first write */
};

static bool writes(const struct analysis *analysis, uint32_t node)
{
    const struct instruction *step = &analysis->region.flow->nodes[node].instruction;

    if (!analysis->region.labels[node].copy)
        return analysis->merged[node];
    return (step->traits & (TRAIT_STORES | TRAIT_LOCKED)) ||
           (step->target &&
            copies__is_part_of(binary__function_at(analysis->planner->binary, step->target),
                               analysis->function) &&
            analysis->region.flow->nodes[node].taken == FLOW_NONE);
}

/* Whether every path from `node` writes. One that loops is a retry, and does not. */
static bool commits(struct analysis *analysis, uint32_t node, unsigned distance)
{
    const struct region *region = &analysis->region;

    if (node == FLOW_NONE || distance > MAX_DISTANCE)
        return false;
    if (analysis->commits[node] != UNSEEN)
        return analysis->commits[node] == YES;
    analysis->commits[node] = NO;
    bool sure = writes(analysis, node);
    if (!sure && region->flow->nodes[node].instruction.flow == FLOW_BRANCH)
        sure = commits(analysis, region__edge(region, node, 0), distance + 1) &&
               commits(analysis, region__edge(region, node, 1), distance + 1);
    else if (!sure)
        sure = commits(analysis, region__follow(region, node), distance + 1);
    analysis->commits[node] = sure ? YES : NO;
    return sure;
}

/* Whether an edge leads straight on to a later test of the same call. */
static bool tests_again(const struct region *region, uint32_t branch, unsigned outcome)
{
    uint32_t node = region__edge(region, branch, outcome);

    for (unsigned i = 0; node != FLOW_NONE && i < MAX_DISTANCE; i++) {
        if (region__branches_at(region, node))
            return region->labels[node].copy == region->labels[branch].copy &&
                   region->labels[node].position > region->labels[branch].position;
        node = region__follow(region, node);
    }
    return false;
}

/* A call loads before it tests. With no load since a write, a branch uses that call's outcome. */
static bool follows_write(const struct analysis *analysis, uint32_t node)
{
    const struct flow *flow = analysis->region.flow;
    uint32_t first, last;

    flow__straight_run(flow, node, &first, &last);
    while (node-- > first) {
        if (writes(analysis, node))
            return true;
        if (flow->nodes[node].instruction.traits & TRAIT_LOADS)
            return false;
    }
    return false;
}

static bool comes_before_writes(const struct analysis *analysis, uint32_t node)
{
    return region__branches_at(&analysis->region, node) &&
           POSITION_LINE(analysis->region.labels[node].position) < analysis->first_line &&
           !follows_write(analysis, node);
}

/* clang gives line 0, and no inlined function, to what it merged. The next such store from `node`.
 */
static uint32_t next_merged_store(const struct region *region, const struct copy *copy,
                                  uint32_t node)
{
    Dwarf_Die die = copy->die, unit;

    dwarf_diecu(&die, &unit, NULL, NULL);
    for (unsigned i = 0; node != FLOW_NONE && i < MAX_DISTANCE; i++) {
        const struct instruction *step = &region->flow->nodes[node].instruction;
        int line = -1;

        if (!region->labels[node].copy && (step->traits & TRAIT_STORES) &&
            dwarf_lineno(scope__line_at(region->binary, &unit, step->address), &line) == 0 &&
            line == 0)
            return node;
        node = region__follow(region, node);
    }
    return FLOW_NONE;
}

/* A test with no store of its own on either side has lost them to a merged tail. */
static void find_merged_tails(struct analysis *analysis)
{
    const struct region *region = &analysis->region;
    g_autofree bool *merged = flow__new_marks(region->flow);

    for (uint32_t i = 0; i < region->flow->count; i++) {
        uint32_t falls = region__edge(region, i, 0), taken = region__edge(region, i, 1);

        if (!comes_before_writes(analysis, i) || commits(analysis, falls, 0) ||
            commits(analysis, taken, 0))
            continue;
        falls = next_merged_store(region, region->labels[i].copy, falls);
        taken = next_merged_store(region, region->labels[i].copy, taken);
        if ((falls == FLOW_NONE) != (taken == FLOW_NONE))
            merged[MIN(falls, taken)] = true;
    }
    memcpy(analysis->merged, merged, region->flow->count * sizeof(*merged));
    memset(analysis->commits, UNSEEN, region->flow->count);
}

static void find_tests(struct analysis *analysis)
{
    const struct region *region = &analysis->region;

    for (uint32_t i = 0; i < region->flow->count; i++)
        if (writes(analysis, i) && region->labels[i].position)
            analysis->first_line =
                MIN(analysis->first_line, POSITION_LINE(region->labels[i].position));
    find_merged_tails(analysis);
    for (uint32_t i = 0; i < region->flow->count; i++) {
        if (!comes_before_writes(analysis, i))
            continue;
        bool falls = commits(analysis, region__edge(region, i, 0), 0);
        bool taken = commits(analysis, region__edge(region, i, 1), 0);

        if (falls != taken)
            analysis->success[i] = 1 + taken;
    }
}

/* Whether every way to `node` comes from the successful side of a test. */
static bool guarded(struct analysis *analysis, uint32_t node, bool *seen, unsigned distance)
{
    const struct region *region = &analysis->region;
    const struct flow_node *to = &region->flow->nodes[node];

    if (seen[node])
        return true;
    seen[node] = true;
    if (to->entered || distance > MAX_DISTANCE)
        return false;
    for (uint32_t i = 0; i < to->predecessor_count; i++) {
        uint32_t from = region->flow->predecessors[to->first_predecessor + i];

        if (analysis->success[from]) {
            if (region__edge(region, from, analysis->success[from] - 1) != node)
                return false;
        } else if ((!region->labels[from].copy && !commits(analysis, from, 0)) ||
                   !guarded(analysis, from, seen, distance + 1)) {
            return false;
        }
    }
    return true;
}

/* The caller's instructions after the function's last one may be a tail that copies share. */
static void charge_tail(struct analysis *analysis, const struct copy *copy, uint32_t test)
{
    const struct region *region = &analysis->region;
    uint32_t node = region__edge(region, test, analysis->success[test] - 1);

    for (unsigned i = 0; i < MAX_DISTANCE; i++, node = region__follow(region, node)) {
        node = next_merged_store(region, copy, node);
        if (node == FLOW_NONE)
            return;
        const struct instruction *step = &region->flow->nodes[node].instruction;
        planner__add_span(analysis->planner, copy->operation,
                          (struct address_range){step->address, step->address + step->length},
                          copy->depth);
    }
}

static void add_site(struct analysis *analysis, const struct copy *copy, uint32_t test)
{
    unsigned success = analysis->success[test] - 1;
    struct site *site = planner__add_site(analysis->planner, copy, SITE_BRANCH, test);

    site->effect[success].count = 1;
    site->effect[!success].misses = !tests_again(&analysis->region, test, !success);
    charge_tail(analysis, copy, test);
}

/* The first copy that writes without a test before it, or NULL. */
static const struct copy *find_unguarded(struct analysis *analysis, const struct copy *copies)
{
    const struct region *region = &analysis->region;
    g_autofree bool *seen = flow__new_marks(region->flow);

    for (uint32_t i = 0; i < region->flow->count; i++)
        if (writes(analysis, i) && !guarded(analysis, i, seen, 0))
            return region->labels[i].copy ?: copies;
    return NULL;
}

static void add_sites(struct analysis *analysis, const struct copy *copies)
{
    const struct region *region = &analysis->region;
    const struct copy *unclear = find_unguarded(analysis, copies);
    bool any_code = false, any_test = false;

    if (unclear) {
        planner__add_gap(analysis->planner, unclear, false,
                         "a path to its stores passes no test for full or empty");
        return;
    }
    for (uint32_t i = 0; i < region->flow->count; i++) {
        const struct copy *copy = region->labels[i].copy;

        any_code |= copy != NULL;
        any_test |= analysis->success[i] != 0;
        if (copy && analysis->success[i])
            add_site(analysis, copy, i);
        else if (comes_before_writes(analysis, i) && !commits(analysis, i, 0) &&
                 !(tests_again(region, i, 0) && tests_again(region, i, 1)))
            /* With a later test on one side, the other is a miss. With none, anything may be. */
            planner__add_gap(analysis->planner, copy,
                             tests_again(region, i, 0) || tests_again(region, i, 1),
                             "one of its branches has no clear outcome");
    }
    if (any_code && !any_test)
        planner__add_gap(analysis->planner, copies, false, "it has no test for full or empty");
}

void single__plan(struct planner *planner, const struct copy *copies, size_t count)
{
    g_autofree uint8_t *verdicts = g_new0(uint8_t, copies->flow->count);
    g_autofree uint8_t *success = g_new0(uint8_t, copies->flow->count);
    g_autofree bool *merged = flow__new_marks(copies->flow);
    struct analysis analysis = {
        .planner = planner,
        .function = catalog__preset(planner->catalog)->operations[copies->operation->id].function,
        .commits = verdicts,
        .success = success,
        .merged = merged,
        .first_line = UINT64_MAX,
    };

    region__init(&analysis.region, planner->binary, copies, count);
    find_tests(&analysis);
    add_sites(&analysis, copies);
    region__clear(&analysis.region);
}
