/* Makes the plan of one binary from the copies found in it, and answers for its addresses. */
#include "discover/plan.h"

#include "base/sorted.h"
#include "discover/planner.h"

/* Code that is not optimised stores its parameters in the frame within this many instructions. */
#define PROLOGUE_LENGTH 8

struct span {
    struct address_range range;
    uint64_t reach; /* the highest end of this span and of those before it */
    const struct operation *operation;
    unsigned depth;
};

struct indexed_plan {
    struct plan plan;
    GArray *spans;     /* struct span, by start */
    GPtrArray *flows;  /* owns them */
    GHashTable *known; /* struct flow, by the address of each of its pieces */
};

static struct indexed_plan *indexed(const struct plan *plan)
{
    return (struct indexed_plan *)plan;
}

const struct flow *plan__flow_at(const struct plan *plan, uint64_t address)
{
    GHashTable *known = indexed(plan)->known;
    struct symbol function;

    if (!g_hash_table_size(known) || !flow__function_at(plan->binary, address, &function))
        return NULL;
    return g_hash_table_lookup(known, GSIZE_TO_POINTER(function.address));
}

const struct flow *planner__flow(struct planner *planner, uint64_t address, GError **error)
{
    struct indexed_plan *plan = indexed(planner->plan);
    const struct flow *known = plan__flow_at(planner->plan, address);
    struct flow *flow = known ? NULL : flow__new_with(planner->landings, address, error);
    uint64_t end = 0;

    if (!flow)
        return known;
    g_ptr_array_add(plan->flows, flow);
    g_hash_table_insert(plan->known, GSIZE_TO_POINTER(flow->function->address), flow);
    for (uint32_t i = 0; i < flow->count; i++) {
        uint64_t at = flow->nodes[i].instruction.address;
        const struct symbol *piece = at >= end ? binary__function_at(planner->binary, at) : NULL;

        if (piece) {
            g_hash_table_insert(plan->known, GSIZE_TO_POINTER(piece->address), flow);
            end = piece->address + piece->size;
        }
    }
    return flow;
}

struct site *planner__add_site(struct planner *planner, const struct copy *copy,
                               enum site_kind kind, uint32_t node)
{
    GArray *sites = planner->plan->sites;
    struct site site = {
        .kind = kind,
        .operation = copy->operation,
        .flow = copy->flow,
        .node = node,
        .address = copy->flow->nodes[node].instruction.address,
        .inlined = copy->inlined,
    };

    g_array_append_val(sites, site);
    return &g_array_index(sites, struct site, sites->len - 1);
}

void planner__count_transfer(struct planner *planner, const struct copy *copy, uint32_t node,
                             int weight)
{
    const struct instruction *step = &copy->flow->nodes[node].instruction;

    if (step->flow != FLOW_BRANCH)
        planner__add_site(planner, copy, SITE_PASS, node)->effect[0].count = weight;
    else if (!(step->traits & TRAIT_PINNED))
        planner__add_site(planner, copy, SITE_BRANCH, node)->effect[1].count = weight;
    else
        planner__add_gap(planner, copy, false, "it loops by a branch that cannot be probed");
}

void planner__add_gap(struct planner *planner, const struct copy *copy, bool misses_only,
                      const char *why)
{
    struct gap gap = {copy->operation, copy->address, misses_only, false, g_strdup(why)};

    g_array_append_val(planner->plan->gaps, gap);
}

void planner__add_span(struct planner *planner, const struct operation *operation,
                       struct address_range range, unsigned depth)
{
    struct span span = {.range = range, .operation = operation, .depth = depth};

    g_array_append_val(indexed(planner->plan)->spans, span);
}

static void index_spans(GArray *spans)
{
    uint64_t reach = 0;

    g_array_sort(spans, sorted__compare);
    for (unsigned i = 0; i < spans->len; i++) {
        struct span *span = &g_array_index(spans, struct span, i);

        span->reach = reach = MAX(reach, span->range.end);
    }
}

static int compare_inner_first(const void *a, const void *b)
{
    const struct span *left = a, *right = b;

    if (left->depth != right->depth)
        return left->depth > right->depth ? -1 : 1;
    return (int)left->operation->id - (int)right->operation->id;
}

size_t plan__operations_at(const struct plan *plan, uint64_t address,
                           const struct operation **operations, size_t max)
{
    const GArray *index = indexed(plan)->spans;
    const struct span *spans = (void *)index->data;
    size_t above = sorted__first_from(spans, index->len, sizeof(*spans), address + 1), count = 0;

    if (above == 0 || spans[above - 1].reach <= address)
        return 0;
    g_autoptr(GArray) hits = g_array_new(false, false, sizeof(struct span));
    for (; above > 0 && spans[above - 1].reach > address; above--)
        if (spans[above - 1].range.end > address)
            g_array_append_val(hits, spans[above - 1]);
    g_array_sort(hits, compare_inner_first);
    for (unsigned i = 0; i < hits->len && count < max; i++) {
        size_t same = 0;

        operations[count] = g_array_index(hits, struct span, i).operation;
        while (operations[same] != operations[count])
            same++;
        count += same == count;
    }
    return count;
}

/* Gives a copy its graph and its spans. */
static void place(struct planner *planner, struct copy *copy)
{
    const struct operation *any_send = copy->operation->role == ROLE_SEND
                                           ? catalog__with_role(planner->catalog, ROLE_ANY_SEND)
                                           : NULL;
    g_autoptr(GError) error = NULL;

    catalog__mark_found(planner->catalog, copy->operation);
    for (unsigned i = 0; i < copy->ranges->len; i++) {
        struct address_range range = g_array_index(copy->ranges, struct address_range, i);

        planner__add_span(planner, copy->operation, range, copy->depth);
        if (any_send)
            planner__add_span(planner, any_send, range, copy->depth);
    }
    copy->flow = planner__flow(planner, copy->address, &error);
    if (!copy->flow) {
        planner__add_gap(planner, copy, false, error->message);
    } else if (!copy->inlined && !copy->remainder) {
        struct body body = {copy->operation, copy->flow};

        g_array_append_val(planner->plan->bodies, body);
    } else if (!copy->inlined && copy->flow->function->address == copy->address &&
               !copies__described_at(planner, copy->address)) {
        planner__add_gap(planner, copy, false,
                         "its start may be inlined in callers with no debug info: build with -g");
    }
}

/* Brings together the copies of one function in one graph, the outermost first. */
static int compare_copies(const void *a, const void *b)
{
    const struct copy *left = a, *right = b;
    uint64_t left_graph = left->flow ? left->flow->function->address : 0;
    uint64_t right_graph = right->flow ? right->flow->function->address : 0;

    return sorted__compare(&left_graph, &right_graph)
               ?: (int)left->operation->id - (int)right->operation->id
               ?: left->batch - right->batch
               ?: (int)left->depth - (int)right->depth ?: left->remainder - right->remainder;
}

static void plan_queue_function(struct planner *planner, const struct copy *copies, size_t count)
{
    if (!copies->inlined && (copies->remainder || calls__plan_returns(planner, copies)))
        return;
    for (size_t i = 0; i < count; i++)
        if (!copies[i].described) {
            planner__add_gap(planner, copies, false,
                             "its result is optimised away, with no debug info: build with -g");
            return;
        }
    (copies->batch ? batch__plan : single__plan)(planner, copies, count);
}

static void plan_copies(struct planner *planner)
{
    const struct copy *copies = (void *)planner->copies->data, *end = copies + planner->copies->len;

    for (const struct copy *first = copies, *next; first < end; first = next) {
        next = first + 1;
        if (!first->flow)
            continue;
        if (!first->operation->can_miss) {
            if (!first->remainder)
                calls__plan(planner, first);
            continue;
        }
        while (next < end && next->flow == first->flow && next->operation == first->operation &&
               next->batch == first->batch)
            next++;
        plan_queue_function(planner, first, next - first);
    }
}

static bool looks_unoptimised(const struct flow *flow)
{
    for (uint32_t i = flow->entry; i < MIN(flow->entry + PROLOGUE_LENGTH, flow->count); i++)
        if ((flow->nodes[i].instruction.traits & (TRAIT_FRAME_BASED | TRAIT_STORES)) ==
            TRAIT_FRAME_BASED)
            return true;
    return false;
}

/* Whether a function is optimised and has no debug info. */
static bool is_opaque(const struct planner *planner, const struct flow *flow)
{
    return !copies__described_at(planner, flow->function->address) && !looks_unoptimised(flow);
}

/* A program with no actors of its own may still use the queues. */
static bool has_opaque_main(struct planner *planner)
{
    const struct symbol *symbol = binary__symbol_named(planner->binary, "main");
    const struct flow *flow = symbol ? planner__flow(planner, symbol->address, NULL) : NULL;

    return flow && is_opaque(planner, flow);
}

/* Optimised code of the runtime or its actors that has no debug info may hide inlined copies. */
static void check_for_hidden_copies(struct planner *planner)
{
    struct findings *findings = catalog__findings(planner->catalog);
    bool runtime = false, queues = false, optimised = false;

    for (unsigned i = 0; i < planner->copies->len; i++) {
        const struct copy *copy = &g_array_index(planner->copies, struct copy, i);
        bool opaque =
            !copy->inlined && !copy->remainder && copy->flow && is_opaque(planner, copy->flow);

        if (copy->operation->role == ROLE_FUNCTION) {
            findings->blind |= opaque;
            continue;
        }
        runtime = true;
        queues |= copy->operation->can_miss;
        optimised |= opaque;
    }
    optimised = optimised || (queues && has_opaque_main(planner));
    findings->runtime |= runtime;
    findings->hidden |= optimised;
    planner->plan->hides_copies |= optimised;
    if (!optimised && !(queues && findings->hidden))
        return;
    for (unsigned id = 0; id < catalog__preset(planner->catalog)->count; id++) {
        const struct operation *operation = catalog__get(planner->catalog, id);
        struct gap gap = {.operation = operation, .borrowed = !optimised};

        if (!operation->can_miss || g_hash_table_contains(planner->marked, operation))
            continue;
        if (optimised)
            g_ptr_array_add(planner->plan->hidden, (void *)operation);
        if (catalog__was_found(planner->catalog, operation)) {
            gap.why = g_strdup(HIDDEN_COPIES);
            g_array_append_val(planner->plan->gaps, gap);
        }
    }
}

static int compare_sites(const void *a, const void *b)
{
    return sorted__compare(&((const struct site *)a)->address, &((const struct site *)b)->address);
}

static void clear_gap(void *gap)
{
    g_free(((struct gap *)gap)->why);
}

static void clear_copy(void *copy)
{
    g_array_unref(((struct copy *)copy)->ranges);
}

static struct plan *empty_plan(struct binary *binary)
{
    struct indexed_plan *plan = g_new0(struct indexed_plan, 1);

    plan->plan.binary = binary__ref(binary);
    plan->plan.sites = g_array_new(false, false, sizeof(struct site));
    plan->plan.gaps = g_array_new(false, false, sizeof(struct gap));
    g_array_set_clear_func(plan->plan.gaps, clear_gap);
    plan->plan.hidden = g_ptr_array_new();
    plan->plan.bodies = g_array_new(false, false, sizeof(struct body));
    plan->plan.actor_types = g_array_new(false, false, sizeof(struct actor_type));
    g_array_set_clear_func(plan->plan.actor_types, actors__clear_type);
    plan->plan.watches = g_array_new(false, false, sizeof(struct watch));
    plan->spans = g_array_new(false, false, sizeof(struct span));
    plan->flows = g_ptr_array_new_with_free_func((GDestroyNotify)flow__free);
    plan->known = g_hash_table_new(NULL, NULL);
    return &plan->plan;
}

struct plan *plan__new(struct catalog *catalog, struct binary *binary)
{
    struct plan *plan = empty_plan(binary);
    g_autoptr(GArray) copies = g_array_new(false, false, sizeof(struct copy));
    g_autoptr(GArray) covered = g_array_new(false, false, sizeof(struct address_range));
    g_autoptr(GHashTable) marked = g_hash_table_new(NULL, NULL);
    struct planner planner = {plan,   catalog, binary, landings__new(binary),
                              copies, covered, marked};

    g_array_set_clear_func(copies, clear_copy);
    if (binary__is_program(binary) && !binary__has_full_symbols(binary))
        catalog__findings(catalog)->stripped = true;
    copies__find(&planner);
    marks__plan(&planner);
    for (unsigned i = 0; i < copies->len; i++)
        place(&planner, &g_array_index(copies, struct copy, i));
    g_array_sort(copies, compare_copies);
    plan_copies(&planner);
    index_spans(indexed(plan)->spans);
    sends__plan(&planner);
    actors__plan(&planner);
    index_spans(indexed(plan)->spans);
    differences__plan(&planner);
    check_for_hidden_copies(&planner);
    g_array_sort(plan->sites, compare_sites);
    landings__free(planner.landings);
    return plan;
}

void plan__free(struct plan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->sites);
    g_array_unref(plan->gaps);
    g_ptr_array_unref(plan->hidden);
    g_array_unref(plan->bodies);
    g_array_unref(plan->actor_types);
    g_array_unref(plan->watches);
    g_array_unref(indexed(plan)->spans);
    g_ptr_array_unref(indexed(plan)->flows);
    g_hash_table_unref(indexed(plan)->known);
    binary__unref(plan->binary);
    g_free(plan);
}
