/* Finds where a send or a step still has its first argument, and where a step has a message. */
#include "engine/uprobe/traffic/points.h"

#include "arch/registers.h"
#include "discover/preset.h"
#include "engine/uprobe/links.h"
#include "traffic_types.h"

/* How many branches after a patched entry its probes may sit. */
#define MAX_ENTRY_DEPTH 3

struct search {
    const struct probe_request *request;
    int memory;
    GArray *choices;
    const struct operation *owner; /* of all the probes, which must form one group */
    /* The function in hand: */
    const struct flow *flow;
    bool *usable;
    bool *clobbered; /* the first argument may be gone before this node */
};

/* Marks all that can be reached from the nodes in `work`, without passing one that is `final`. */
static void spread(const struct flow *flow, GArray *work, const bool *final, bool *marks)
{
    while (work->len) {
        uint32_t node = g_array_index(work, uint32_t, work->len - 1);

        g_array_set_size(work, work->len - 1);
        if (node == FLOW_NONE || marks[node])
            continue;
        marks[node] = true;
        if (final && final[node])
            continue;
        g_array_append_val(work, flow->nodes[node].next);
        g_array_append_val(work, flow->nodes[node].taken);
    }
}

static void take_up(struct search *search, const struct flow *flow)
{
    g_autoptr(GArray) work = g_array_new(false, false, sizeof(uint32_t));

    g_free(search->usable);
    g_free(search->clobbered);
    search->flow = flow;
    search->usable = selection__usable(search->request, search->memory, flow);
    search->clobbered = flow__new_marks(flow);
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct flow_node *node = &flow->nodes[i];

        if (node->unreachable)
            continue;
        if (node->entered && i != flow->entry)
            g_array_append_val(work, i);
        if (node->instruction.flow == FLOW_CALL ||
            node->instruction.writes & 1U << REGISTER_ARGUMENT) {
            g_array_append_val(work, node->next);
            g_array_append_val(work, node->taken);
        }
    }
    spread(flow, work, NULL, search->clobbered);
}

/* Probes the cheapest instruction that runs as often as `node`. */
static bool choose_in_run(struct search *search, uint32_t node, struct probe probe)
{
    struct choice best = {search->owner, PURPOSE_TRAFFIC, NULL, probe, NULL};
    uint32_t first, last;

    flow__straight_run(search->flow, node, &first, &last);
    for (uint32_t i = first; i <= last; i++) {
        const struct instruction *instruction = &search->flow->nodes[i].instruction;
        bool stepped = !(instruction->traits & TRAIT_EMULATED);
        unsigned base;
        int64_t offset;

        if (!search->usable[i] || (probe.traffic != TRAFFIC_TAKE && search->clobbered[i]) ||
            (best.instruction && stepped >= best.probe.stepped) ||
            !binary__cfa_at(search->request->plan->binary, instruction->address, &base, &offset))
            continue;
        best.instruction = instruction;
        best.probe.stepped = stepped;
        best.probe.operand = base;
        best.probe.frame_offset = offset;
    }
    if (best.instruction)
        g_array_append_val(search->choices, best);
    return best.instruction;
}

/* Where a hot counter has taken all of the first block, the blocks after it will do. */
static bool choose_at_entry(struct search *search, uint32_t node, unsigned depth,
                            struct probe probe)
{
    const struct flow_node *nodes = search->flow->nodes;
    uint32_t first, last;

    if (node == FLOW_NONE || nodes[node].predecessor_count != (depth > 0))
        return false;
    if (choose_in_run(search, node, probe))
        return true;
    flow__straight_run(search->flow, node, &first, &last);
    return depth < MAX_ENTRY_DEPTH && nodes[last].instruction.flow == FLOW_BRANCH &&
           choose_at_entry(search, nodes[last].next, depth + 1, probe) &&
           choose_at_entry(search, nodes[last].taken, depth + 1, probe);
}

/*
 * A step updates its mailbox's count with a locked instruction, and then jumps through its table
 * of handlers. Without optimisation, the first is in a function of its own. An exchange, which
 * is locked too and leaves the flags alone, is only a store.
 */
static bool shows_message(const struct instruction *instruction)
{
    return (instruction->traits & TRAIT_LOCKED && instruction->writes & REGISTER_SET_FLAGS) ||
           (instruction->flow == FLOW_JUMP && !instruction->target);
}

/* The one place that a step with a message passes first, or FLOW_NONE. */
static uint32_t find_take(const struct flow *flow)
{
    g_autoptr(GArray) work = g_array_new(false, false, sizeof(uint32_t));
    g_autofree bool *signs = flow__new_marks(flow), *reached = flow__new_marks(flow);
    uint32_t take = FLOW_NONE;

    for (uint32_t i = 0; i < flow->count; i++)
        signs[i] = shows_message(&flow->nodes[i].instruction);
    g_array_append_val(work, flow->entry);
    spread(flow, work, signs, reached);
    for (uint32_t i = 0; i < flow->count; i++) {
        if (!signs[i] || !reached[i])
            continue;
        if (take != FLOW_NONE)
            return FLOW_NONE;
        take = i;
    }
    return take;
}

static bool choose_for_step(struct search *search, const struct actor_type *type,
                            GHashTable *unsure_takes)
{
    struct probe both = {.traffic = TRAFFIC_ENTER | TRAFFIC_TAKE};
    uint32_t take = find_take(type->flow);

    take_up(search, type->flow);
    if (take != FLOW_NONE && choose_in_run(search, take, both))
        return true;
    if (take != FLOW_NONE && choose_in_run(search, take, (struct probe){.traffic = TRAFFIC_TAKE}))
        both.traffic = TRAFFIC_ENTER;
    else
        g_hash_table_add(unsure_takes, (void *)g_intern_string(type->name));
    return choose_at_entry(search, type->flow->entry, 0, both);
}

static bool choose_for_send(struct search *search, const struct body *body)
{
    take_up(search, body->flow);
    /* A compiler's clone, such as NAME.isra.0, may take other arguments. */
    return !strchr(body->flow->function->name, '.') &&
           choose_at_entry(
               search, body->flow->entry, 0,
               (struct probe){.traffic = TRAFFIC_SEND, .send_function = body->operation->id});
}

static const char *why_hidden(const struct plan *plan)
{
    for (unsigned i = 0; i < plan->gaps->len; i++)
        if (g_array_index(plan->gaps, struct gap, i).operation->role == ROLE_ANY_SEND)
            return g_intern_string(g_array_index(plan->gaps, struct gap, i).why);
    for (unsigned i = 0; i < plan->sites->len; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);

        if (site->inlined && site->operation->role == ROLE_ANY_SEND &&
            site->effect[0].count + site->effect[1].count > 0)
            return "sends are inlined, so their receivers cannot be read; build without -flto";
        if (site->inlined && site->operation->role == ROLE_STEP)
            return "steps are inlined, so their actors cannot be read; build without -flto";
    }
    return NULL;
}

static const char *no_place_in(const char *function)
{
    g_autofree char *why =
        g_strdup_printf("%s has no instruction at which a probe can read its actor", function);

    return g_intern_string(why);
}

static const char *choose_all(struct search *search, GHashTable *unsure_takes)
{
    const struct plan *plan = search->request->plan;

    for (unsigned i = 0; i < plan->bodies->len; i++) {
        const struct body *body = &g_array_index(plan->bodies, struct body, i);

        if (body->operation->role == ROLE_SEND &&
            !aether_preset.operations[body->operation->id].relays && !choose_for_send(search, body))
            return no_place_in(body->flow->function->name);
    }
    for (unsigned i = 0; i < plan->actor_types->len; i++) {
        const struct actor_type *type = &g_array_index(plan->actor_types, struct actor_type, i);

        if (!type->flow || !choose_for_step(search, type, unsure_takes))
            return no_place_in(type->name);
    }
    return NULL;
}

const char *traffic_points__choose(const struct probe_request *request, int memory, GArray *choices,
                                   GHashTable *unsure_takes)
{
    struct search search = {.request = request, .memory = memory, .choices = choices};
    const GArray *bodies = request->plan->bodies;
    const char *why = why_hidden(request->plan);
    unsigned start = choices->len;

    for (unsigned i = 0; i < bodies->len && !search.owner; i++) {
        const struct operation *operation = g_array_index(bodies, struct body, i).operation;

        if (operation->role == ROLE_STEP || operation->role == ROLE_SEND)
            search.owner = operation;
    }
    if (!why && search.owner)
        why = choose_all(&search, unsure_takes);
    if (choices->len - start > MAX_LINK_PROBES)
        why = "it has more actor types than one set of probes can cover";
    if (why)
        g_array_set_size(choices, start);
    g_free(search.usable);
    g_free(search.clobbered);
    return why;
}
