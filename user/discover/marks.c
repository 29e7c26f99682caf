/* Turns the header's marks into sites, and the code between a start and its ends into time. */
#include "arch/registers.h"
#include "arch/stub.h"
#include "base/sorted.h"
#include "discover/mark_notes.h"
#include "discover/planner.h"

#define MAX_REGIONS 1024
/* Instructions visited in one binary. Regions can overlap, so their total has no other bound. */
#define MAX_STEPS (8U << 20)
#define UNSEEN_MISSES "not every way from its start mark can be followed"

/* A mark that has been checked against the code. */
struct spot {
    const struct flow *flow;
    uint32_t node, pair;
    enum aeprof_mark_type type;
    const struct operation *operation; /* NULL for a start */
};

/* What the ends with one pair ID are. */
struct pair {
    const struct operation *operation;
    bool mixed; /* of several operations, so a start without an end is a miss of none */
};

struct marker {
    struct planner *planner;
    GArray *spots;       /* struct spot, by graph, then pair ID, then operation */
    GHashTable *pairs;   /* struct pair, by ID */
    GHashTable *callees; /* the addresses that marked code calls */
    uint64_t undecodable_until;
    unsigned steps;
};

/* The marks of one pair ID in one graph, and the code between its starts and some of its ends. */
struct stretch {
    struct marker *marker;
    const struct flow *flow;
    GHashTable *starts, *ends; /* these three are sets of nodes */
    GHashTable *inside;
};

static bool has(GHashTable *set, uint32_t node)
{
    return g_hash_table_contains(set, GUINT_TO_POINTER(node));
}

static bool add(GHashTable *set, uint32_t node)
{
    return g_hash_table_add(set, GUINT_TO_POINTER(node));
}

static void add_gap(struct marker *marker, const struct operation *operation, uint64_t address,
                    bool misses_only, const char *why)
{
    planner__add_gap(marker->planner, &(struct copy){.operation = operation, .address = address},
                     misses_only, why);
}

static struct site *add_site(struct marker *marker, const struct operation *operation,
                             const struct flow *flow, enum site_kind kind, uint32_t node)
{
    struct copy copy = {.operation = operation, .flow = flow, .inlined = true};

    return planner__add_site(marker->planner, &copy, kind, node);
}

/* NULL for a name that the header cannot have written. */
static const struct operation *operation_of(struct catalog *catalog, const struct mark *mark)
{
    static const char *const events[] = {"atomic_op", "lock_contention", "idle_cycles", NULL};

    if (mark->type >= AEPROF_MARK_EVENT)
        return g_strv_contains(events, mark->name) ? catalog__marked(catalog, mark->name, true)
                                                   : NULL;
    if (g_str_has_prefix(mark->name, AEPROF_REGION_PREFIX))
        return catalog__named(catalog, mark->name)
                   ?: catalog__marked(catalog,
                                      catalog__findings(catalog)->regions++ < MAX_REGIONS
                                          ? mark->name
                                          : AEPROF_REGION_PREFIX "(others)",
                                      false);
    const struct operation *operation = catalog__named(catalog, mark->name);
    return operation && (operation->can_miss || operation->role == ROLE_STEP) ? operation : NULL;
}

/* Whether the program has a step function for each type of actor, which says more than a mark. */
static bool has_typed_steps(const struct planner *planner)
{
    for (unsigned i = 0; i < planner->copies->len; i++) {
        const struct copy *copy = &g_array_index(planner->copies, struct copy, i);
        const struct symbol *function = binary__function_at(planner->binary, copy->address);

        if (copy->operation->role == ROLE_STEP && !copy->inlined && function &&
            !g_str_has_prefix(function->name, copy->operation->name))
            return true;
    }
    return false;
}

/* Finds the mark's nop by decoding its function from the start: a note may point anywhere. */
static bool locate(struct marker *marker, uint64_t address, struct spot *spot)
{
    struct binary *binary = marker->planner->binary;

    if (address < marker->undecodable_until)
        return false;
    spot->flow = planner__flow(marker->planner, address, NULL);
    if (!spot->flow) {
        struct symbol function;

        if (flow__function_at(binary, address, &function))
            marker->undecodable_until = function.address + function.size;
        return false;
    }
    spot->node = flow__find(spot->flow, address);
    if (spot->node == FLOW_NONE)
        return false;
    const struct flow_node *node = &spot->flow->nodes[spot->node];
    return !node->unreachable && node->instruction.flow == FLOW_NEXT &&
           (node->instruction.traits & TRAIT_PADDING) && node->instruction.length == STUB_JUMP_SIZE;
}

static void note_end(struct marker *marker, uint32_t id, const struct operation *operation)
{
    struct pair *pair = g_hash_table_lookup(marker->pairs, GUINT_TO_POINTER(id));

    if (pair)
        pair->mixed |= pair->operation != operation;
    else
        g_hash_table_insert(marker->pairs, GUINT_TO_POINTER(id),
                            g_memdup2(&(struct pair){operation, false}, sizeof(*pair)));
}

static void count_at(struct marker *marker, const struct spot *spot)
{
    bool amount = spot->type == AEPROF_MARK_END_AMOUNT || spot->type == AEPROF_MARK_EVENT_AMOUNT;
    struct site *site = add_site(marker, spot->operation, spot->flow,
                                 amount ? SITE_REGISTER : SITE_PASS, spot->node);

    site->effect[0].count = 1;
    if (amount) {
        site->tested = REGISTER_RESULT;
        site->result_bytes = sizeof(uint64_t);
        site->counts_result = true;
        site->effect[1].misses = spot->operation->can_miss;
    }
}

/* `shared`: another mark has the same address. */
static void place_mark(struct marker *marker, const struct mark *mark,
                       const struct operation *operation, bool shared)
{
    struct planner *planner = marker->planner;
    struct spot spot = {.pair = mark->pair, .type = mark->type, .operation = operation};
    bool located = !shared && locate(marker, mark->address, &spot);

    if (located && mark->type < AEPROF_MARK_EVENT)
        g_array_append_val(marker->spots, spot);
    if (!operation)
        return;
    catalog__mark_found(planner->catalog, operation);
    g_hash_table_add(planner->marked, (void *)operation);
    if (mark->type < AEPROF_MARK_EVENT)
        note_end(marker, mark->pair, operation);
    if (located)
        count_at(marker, &spot);
    else
        add_gap(marker, operation, mark->address, false,
                shared ? "the linker merged it with other marked code: link without --icf"
                       : "its mark is not in a function that can be decoded: keep the symbols or "
                         "the unwind tables");
}

static void place_marks(struct marker *marker, const GArray *marks)
{
    struct planner *planner = marker->planner;
    struct findings *findings = catalog__findings(planner->catalog);
    const struct mark *all = (void *)marks->data;
    bool typed = has_typed_steps(planner), library = !binary__is_program(planner->binary);

    findings->typed_steps |= typed;
    for (unsigned i = 0; i < marks->len; i++) {
        bool start = all[i].type == AEPROF_MARK_START;
        const struct operation *operation = start ? NULL : operation_of(planner->catalog, &all[i]);
        bool step = operation && operation->role == ROLE_STEP;

        findings->marks = true;
        findings->runtime |= operation && operation->role != ROLE_MARKED;
        if ((!start && !operation) || (step && typed))
            continue;
        if (step && library && findings->typed_steps)
            add_gap(marker, operation, all[i].address, false,
                    "a library's step marks are left out, as they may be around the program's "
                    "step functions");
        else
            place_mark(marker, &all[i], operation,
                       (i > 0 && all[i - 1].address == all[i].address) ||
                           (i + 1 < marks->len && all[i + 1].address == all[i].address));
    }
}

static bool jumps_by_table(const struct flow_node *node)
{
    return node->instruction.flow == FLOW_JUMP && !node->instruction.target;
}

static void visit(struct stretch *stretch, GArray *queue, uint32_t node)
{
    stretch->marker->steps++;
    if (!has(stretch->starts, node) && !has(stretch->ends, node) && add(stretch->inside, node))
        g_array_append_val(queue, node);
}

/*
 * Gathers what leads to the ends in `queue`, back to the starts. Where the compiler has moved the
 * end to a function of its own, that is all from this function's entry.
 */
static void walk_back(struct stretch *stretch, GArray *queue)
{
    const struct flow *flow = stretch->flow;

    for (unsigned at = 0; at < queue->len; at++) {
        uint32_t index = g_array_index(queue, uint32_t, at);
        const struct flow_node *node = &flow->nodes[index];

        for (uint32_t i = 0; i < node->predecessor_count; i++)
            visit(stretch, queue, flow->predecessors[node->first_predecessor + i]);
        if (node->predecessor_count || index == flow->entry)
            continue;
        /* A case of a switch. Its jump is taken to be the nearest one before it. */
        while (index > 0 && !jumps_by_table(&flow->nodes[index]) &&
               stretch->marker->steps++ < MAX_STEPS)
            index--;
        if (jumps_by_table(&flow->nodes[index]))
            visit(stretch, queue, index);
    }
}

static void reach(GHashTable *from, GArray *queue, uint32_t node)
{
    if (g_hash_table_remove(from, GUINT_TO_POINTER(node)))
        g_array_append_val(queue, node);
}

/* Drops what no start leads to: a compiler may share one tail between marked and other code. */
static void keep_reachable(struct stretch *stretch)
{
    g_autoptr(GArray) queue = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GHashTable) unreached = stretch->inside;
    g_autoptr(GList) starts = g_hash_table_get_keys(stretch->starts);
    g_autoptr(GList) candidates = g_hash_table_get_keys(unreached);
    const struct flow *flow = stretch->flow;

    stretch->inside = g_hash_table_new(NULL, NULL);
    for (const GList *start = starts; start; start = start->next)
        reach(unreached, queue, flow->nodes[GPOINTER_TO_UINT(start->data)].next);
    for (const GList *item = candidates; item; item = item->next) {
        uint32_t node = GPOINTER_TO_UINT(item->data);

        /* No edge shows the way to a case or a handler, nor to an end whose start is elsewhere. */
        if (!flow->nodes[node].predecessor_count && (node != flow->entry || !starts))
            reach(unreached, queue, node);
    }
    for (unsigned at = 0; at < queue->len; at++) {
        uint32_t node = g_array_index(queue, uint32_t, at);

        add(stretch->inside, node);
        reach(unreached, queue, flow->nodes[node].next);
        reach(unreached, queue, flow->nodes[node].taken);
    }
}

static void add_time(struct stretch *stretch, const struct operation *operation)
{
    g_autoptr(GList) nodes = g_hash_table_get_keys(stretch->inside);
    /* Of two that hold an instruction, the shorter is the inner one. */
    unsigned depth = G_MAXINT - g_hash_table_size(stretch->inside);

    for (const GList *node = nodes; node; node = node->next) {
        const struct instruction *step =
            &stretch->flow->nodes[GPOINTER_TO_UINT(node->data)].instruction;

        planner__add_span(stretch->marker->planner, operation,
                          (struct address_range){step->address, step->address + step->length},
                          depth);
        if (step->flow == FLOW_CALL)
            g_hash_table_add(stretch->marker->callees, GSIZE_TO_POINTER(step->target));
    }
}

static bool goes_on(const struct stretch *stretch, uint32_t node)
{
    return has(stretch->inside, node) || has(stretch->ends, node);
}

/* A miss is a start with no end: a branch after which no end can be reached. */
static bool add_misses(struct stretch *stretch, const struct operation *operation)
{
    g_autoptr(GList) starts = g_hash_table_get_keys(stretch->starts);
    g_autoptr(GList) nodes = g_hash_table_get_keys(stretch->inside);
    const struct flow *flow = stretch->flow;

    for (const GList *start = starts; start; start = start->next)
        if (!goes_on(stretch, flow->nodes[GPOINTER_TO_UINT(start->data)].next))
            return false;
    for (const GList *item = nodes; item; item = item->next) {
        const struct flow_node *node = &flow->nodes[GPOINTER_TO_UINT(item->data)];

        if (jumps_by_table(node) ||
            (node->instruction.flow == FLOW_BRANCH &&
             (node->taken == FLOW_NONE || (node->instruction.traits & TRAIT_PINNED))))
            return false;
    }
    for (const GList *item = nodes; item; item = item->next) {
        uint32_t index = GPOINTER_TO_UINT(item->data);
        const struct flow_node *node = &flow->nodes[index];

        if (node->instruction.flow == FLOW_BRANCH &&
            !(goes_on(stretch, node->next) && goes_on(stretch, node->taken)))
            add_site(stretch->marker, operation, flow, SITE_BRANCH, index)
                ->effect[goes_on(stretch, node->next)]
                .misses = 1;
    }
    return starts != NULL;
}

/* The ends of one operation, from `first`. Returns the first spot after them. */
static const struct spot *plan_ends(struct stretch *stretch, const struct spot *first,
                                    const struct spot *end)
{
    g_autoptr(GArray) queue = g_array_new(false, false, sizeof(uint32_t));
    const struct operation *operation = first->operation;
    uint64_t address = stretch->flow->nodes[first->node].instruction.address;
    struct marker *marker = stretch->marker;
    const struct pair *pair = g_hash_table_lookup(marker->pairs, GUINT_TO_POINTER(first->pair));

    for (; first < end && first->operation == operation; first++)
        g_array_append_val(queue, first->node);
    marker->steps += g_hash_table_size(stretch->starts);
    if (marker->steps >= MAX_STEPS) {
        add_gap(marker, operation, address, false, "more than 8 million instructions are marked");
        return first;
    }
    stretch->inside = g_hash_table_new(NULL, NULL);
    walk_back(stretch, queue);
    keep_reachable(stretch);
    add_time(stretch, operation);
    if (operation->can_miss && (pair->mixed || !add_misses(stretch, operation)))
        add_gap(marker, operation, address, true, UNSEEN_MISSES);
    g_hash_table_unref(stretch->inside);
    return first;
}

/* The spots of one pair ID in one graph. The starts come first. */
static void plan_pair(struct marker *marker, const struct spot *first, const struct spot *end)
{
    g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ends = g_hash_table_new(NULL, NULL);
    struct stretch stretch = {marker, first->flow, starts, ends, NULL};
    const struct pair *pair = g_hash_table_lookup(marker->pairs, GUINT_TO_POINTER(first->pair));

    for (const struct spot *spot = first; spot < end; spot++)
        add(spot->operation ? ends : starts, spot->node);
    if (!end[-1].operation && pair && pair->operation->can_miss)
        add_gap(marker, pair->operation, first->flow->nodes[first->node].instruction.address, true,
                UNSEEN_MISSES);
    while (first < end)
        first = first->operation ? plan_ends(&stretch, first, end) : first + 1;
}

static int compare_spots(const void *left, const void *right)
{
    const struct spot *a = left, *b = right;

    return sorted__compare(a->flow->function, b->flow->function)
               ?: (a->flow > b->flow) - (a->flow < b->flow)
               ?: (a->pair > b->pair) - (a->pair < b->pair)
               ?: (a->operation ? (int)a->operation->id : -1) -
                      (b->operation ? (int)b->operation->id : -1);
}

static void plan_pairs(struct marker *marker)
{
    g_array_sort(marker->spots, compare_spots);
    for (unsigned first = 0, next = 0; first < marker->spots->len; first = next) {
        const struct spot *spots = (void *)marker->spots->data;

        while (next < marker->spots->len && spots[next].flow == spots[first].flow &&
               spots[next].pair == spots[first].pair)
            next++;
        plan_pair(marker, spots + first, spots + next);
    }
}

/* Marks stand in for an operation's copies. One that no mark is in or around may be uncounted. */
static void drop_copies(struct marker *marker)
{
    struct planner *planner = marker->planner;

    for (unsigned i = planner->copies->len; i-- > 0;) {
        const struct copy *copy = &g_array_index(planner->copies, struct copy, i);

        if (!g_hash_table_contains(planner->marked, copy->operation))
            continue;
        if (copy->operation->can_miss && !copy->remainder &&
            !plan__flow_at(planner->plan, copy->address) &&
            !g_hash_table_contains(marker->callees, GSIZE_TO_POINTER(copy->address)))
            planner__add_gap(planner, copy, false,
                             "a copy of it has no marks: build all files with -DAEPROF_MARKS");
        g_array_remove_index_fast(planner->copies, i);
    }
}

void marks__plan(struct planner *planner)
{
    g_autoptr(GStringChunk) names = g_string_chunk_new(MARK_MAX_NAME);
    g_autoptr(GArray) marks = mark_notes__read(planner->binary, names);
    g_autoptr(GArray) spots = g_array_new(false, false, sizeof(struct spot));
    g_autoptr(GHashTable) pairs = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) callees = g_hash_table_new(NULL, NULL);
    struct marker marker = {planner, spots, pairs, callees, 0, 0};

    place_marks(&marker, marks);
    plan_pairs(&marker);
    drop_copies(&marker);
}
