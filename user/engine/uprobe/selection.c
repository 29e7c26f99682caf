/*
 * Chooses the instructions to probe. Only decoded instructions are used, and only where the running
 * code equals the file: a probe inside a hot counter's jump would kill the process.
 */
#include "engine/uprobe/selection.h"

#include "arch/registers.h"
#include "arch/stub.h"
#include "target/memory.h"

/* How many branches after a patched entry a call's clock may start. */
#define MAX_ENTRY_DEPTH 2

struct selector {
    const struct probe_request *request;
    int memory;
    GArray *choices;
    GHashTable *usable; /* struct flow -> a bool for each node */
};

static bool same_but_for_trap(const uint8_t *live, const uint8_t *file, size_t length)
{
    return (live[0] == file[0] || stub__is_trap(live[0])) &&
           memcmp(live + 1, file + 1, length - 1) == 0;
}

bool selection__is_intact(const struct binary *binary, const struct instruction *instruction,
                          int memory, uint64_t bias)
{
    uint8_t live[UINT8_MAX];
    size_t size;

    return memory__read(memory, instruction->address + bias, live, instruction->length) &&
           same_but_for_trap(live, binary__bytes(binary, instruction->address, &size),
                             instruction->length);
}

/* The bytes of nodes first..last, which follow each other, as the process has them. */
static void check_piece(const struct selector *selector, const struct flow *flow, uint32_t first,
                        uint32_t last, bool *usable)
{
    uint64_t start = flow->nodes[first].instruction.address;
    size_t size =
        flow->nodes[last].instruction.address + flow->nodes[last].instruction.length - start;
    g_autofree uint8_t *live = g_malloc(size);
    const uint8_t *file;
    bool patched = false;

    if (!memory__read(selector->memory, start + selector->request->bias, live, size))
        return;
    file = binary__bytes(selector->request->plan->binary, start, &size);
    for (uint32_t i = first; i <= last; i++) {
        const struct instruction *instruction = &flow->nodes[i].instruction;
        size_t at = instruction->address - start;

        /* Right after a patch, a trap is its filler, and another byte may be its last. */
        patched = !same_but_for_trap(live + at, file + at, instruction->length) ||
                  (patched && (live[at] != file[at] || instruction->length == 1));
        usable[i] = !patched && !(instruction->traits & (TRAIT_PINNED | TRAIT_UNPROBEABLE));
    }
}

static bool is_usable(struct selector *selector, const struct flow *flow, uint32_t node)
{
    bool *usable = g_hash_table_lookup(selector->usable, flow);

    if (usable)
        return usable[node];
    usable = g_new0(bool, flow->count);
    g_hash_table_insert(selector->usable, (void *)flow, usable);
    for (uint32_t first = 0, i = 0; i < flow->count; i++) {
        const struct instruction *here = &flow->nodes[i].instruction;

        if (i + 1 == flow->count ||
            flow->nodes[i + 1].instruction.address != here->address + here->length) {
            check_piece(selector, flow, first, i, usable);
            first = i + 1;
        }
    }
    return usable[node];
}

bool *selection__usable(const struct probe_request *request, int memory, const struct flow *flow)
{
    g_autoptr(GHashTable) usable = g_hash_table_new(NULL, NULL);

    is_usable(&(struct selector){.request = request, .memory = memory, .usable = usable}, flow, 0);
    return g_hash_table_lookup(usable, flow);
}

/* The cheapest instruction that runs as often as `node`: the first one, or the last if `late`. */
static uint32_t best_in_run(struct selector *selector, const struct flow *flow, uint32_t node,
                            bool late)
{
    uint32_t first, last, best = FLOW_NONE;

    flow__straight_run(flow, node, &first, &last);
    for (uint32_t step = 0; step <= last - first; step++) {
        uint32_t i = late ? last - step : first + step;

        if (!is_usable(selector, flow, i))
            continue;
        if (flow->nodes[i].instruction.traits & TRAIT_EMULATED)
            return i;
        if (best == FLOW_NONE)
            best = i;
    }
    return best;
}

static void choose(struct selector *selector, const struct operation *operation,
                   enum purpose purpose, const struct flow *flow, uint32_t node, struct probe probe)
{
    struct choice choice = {operation, purpose, NULL, probe, NULL};

    if (node != FLOW_NONE && is_usable(selector, flow, node)) {
        choice.instruction = &flow->nodes[node].instruction;
        choice.probe.stepped = !(choice.instruction->traits & TRAIT_EMULATED);
    }
    g_array_append_val(selector->choices, choice);
}

static void choose_counting(struct selector *selector, const struct site *site, uint32_t node,
                            struct probe probe, struct site_effect first, struct site_effect second)
{
    probe.effect[0][QUANTITY_COUNT] = first.count;
    probe.effect[0][QUANTITY_MISSES] = first.misses;
    probe.effect[1][QUANTITY_COUNT] = second.count;
    probe.effect[1][QUANTITY_MISSES] = second.misses;
    if (first.count || second.count)
        choose(selector, site->operation,
               role__is_detail(site->operation->role) ? PURPOSE_DETAILS : PURPOSE_COUNT, site->flow,
               node, probe);
    else if (first.misses || second.misses)
        choose(selector, site->operation, PURPOSE_MISSES, site->flow, node, probe);
}

/* An instruction that runs just when the branch has that outcome. */
static uint32_t best_on_edge(struct selector *selector, const struct site *site, unsigned outcome)
{
    const struct flow_node *branch = &site->flow->nodes[site->node];
    uint32_t to = outcome ? branch->taken : branch->next;

    if (to == FLOW_NONE || branch->taken == branch->next || site->flow->nodes[to].entered ||
        site->flow->nodes[to].predecessor_count != 1)
        return FLOW_NONE;
    return best_in_run(selector, site->flow, to, false);
}

static void choose_for_branch(struct selector *selector, const struct site *site)
{
    const struct probe on_branch = {.kind = PROBE_BRANCH,
                                    .operand = site->flow->nodes[site->node].instruction.condition};
    const struct site_effect none = {0};
    struct site_effect left[2] = {site->effect[0], site->effect[1]};

    /* A probe of its own keeps the count of a polled queue exact while its misses are too hot. */
    for (unsigned outcome = 0; outcome < 2; outcome++) {
        uint32_t node = best_on_edge(selector, site, outcome);

        if (node != FLOW_NONE && ((site->operation->polled && left[outcome].count) ||
                                  !is_usable(selector, site->flow, site->node))) {
            choose_counting(selector, site, node, (struct probe){0}, left[outcome], none);
            left[outcome] = none;
        }
    }
    choose_counting(selector, site, site->node, on_branch, left[0], left[1]);
}

static void choose_for_site(struct selector *selector, const struct site *site)
{
    const struct probe on_register = {.kind = PROBE_REGISTER,
                                      .operand = site->tested,
                                      .bytes = site->result_bytes,
                                      .adds_result = site->counts_result};

    if (site->kind == SITE_BRANCH)
        choose_for_branch(selector, site);
    else if (site->kind == SITE_PASS)
        choose_counting(selector, site, best_in_run(selector, site->flow, site->node, false),
                        (struct probe){0}, site->effect[0], (struct site_effect){0});
    else
        choose_counting(selector, site, site->node, on_register, site->effect[0], site->effect[1]);
}

static bool choose_timing(struct selector *selector, const struct body *body, uint32_t node,
                          enum probe_kind kind)
{
    unsigned base;
    int64_t offset;

    if (node == FLOW_NONE ||
        !binary__cfa_at(selector->request->plan->binary,
                        body->flow->nodes[node].instruction.address, &base, &offset))
        return false;
    choose(selector, body->operation, PURPOSE_TIME, body->flow, node,
           (struct probe){.kind = kind, .operand = base, .frame_offset = offset});
    return true;
}

/* Where a hot counter has taken all of the first block, the blocks after it will do. */
static bool choose_entry(struct selector *selector, const struct body *body, uint32_t node,
                         unsigned depth)
{
    const struct flow *flow = body->flow;
    uint32_t first, last;

    if (node == FLOW_NONE || flow->nodes[node].predecessor_count != (depth > 0))
        return false;
    if (choose_timing(selector, body, best_in_run(selector, flow, node, false), PROBE_ENTRY))
        return true;
    flow__straight_run(flow, node, &first, &last);
    return depth < MAX_ENTRY_DEPTH && flow->nodes[last].instruction.flow == FLOW_BRANCH &&
           choose_entry(selector, body, flow->nodes[last].next, depth + 1) &&
           choose_entry(selector, body, flow->nodes[last].taken, depth + 1);
}

/* After a tail call, the call goes on where no probe sees it end. */
static bool may_be_tail_call(const struct selector *selector, const struct flow_node *node)
{
    unsigned base, entry_base;
    int64_t offset, entry_offset;
    struct binary *binary = selector->request->plan->binary;

    if (!flow_node__jumps_away(node))
        return false;
    return node->instruction.target ||
           !binary__cfa_at(binary, node->instruction.address, &base, &offset) ||
           !binary__cfa_at(binary, binary__function_at(binary, node->instruction.address)->address,
                           &entry_base, &entry_offset) ||
           (base == entry_base && offset == entry_offset);
}

static bool choose_for_body(struct selector *selector, const struct body *body)
{
    const struct flow *flow = body->flow;

    for (uint32_t i = 0; i < flow->count; i++) {
        const struct flow_node *node = &flow->nodes[i];

        if (node->unreachable)
            continue;
        if (may_be_tail_call(selector, node) ||
            (node->instruction.flow == FLOW_RETURN &&
             !choose_timing(selector, body, is_usable(selector, flow, i) ? i : FLOW_NONE,
                            PROBE_EXIT)))
            return false;
    }
    return choose_entry(selector, body, flow->entry, 0);
}

/* An operation is timed only if all of its calls can be. */
static void choose_for_bodies(struct selector *selector)
{
    const struct plan *plan = selector->request->plan;
    g_autoptr(GHashTable) untimed = g_hash_table_new(NULL, NULL);
    unsigned start = selector->choices->len;

    for (unsigned i = 0; i < plan->sites->len; i++)
        if (g_array_index(plan->sites, struct site, i).inlined)
            g_hash_table_add(untimed, (void *)g_array_index(plan->sites, struct site, i).operation);
    for (unsigned i = 0; i < plan->bodies->len; i++) {
        const struct body *body = &g_array_index(plan->bodies, struct body, i);
        enum operation_role role = body->operation->role;

        if ((role == ROLE_STEP || (role == ROLE_FUNCTION && plan->bodies->len <= 4 * MAX_TIMERS)) &&
            !choose_for_body(selector, body))
            g_hash_table_add(untimed, (void *)body->operation);
    }
    for (unsigned i = selector->choices->len; i-- > start;)
        if (g_hash_table_contains(untimed,
                                  g_array_index(selector->choices, struct choice, i).operation))
            g_array_remove_index(selector->choices, i);
}

/* A type is counted by the probe that counts its step anyway. */
static void share_steps(GArray *choices)
{
    g_autoptr(GHashTable) steps = g_hash_table_new(NULL, NULL);
    struct choice *all = (struct choice *)choices->data;
    unsigned kept = 0;

    for (unsigned i = 0; i < choices->len; i++)
        if (all[i].operation->role == ROLE_STEP && all[i].instruction)
            g_hash_table_insert(steps, (void *)all[i].instruction, &all[i]);
    for (unsigned i = 0; i < choices->len; i++) {
        struct choice *step = g_hash_table_lookup(steps, all[i].instruction);

        if (all[i].operation->role == ROLE_ACTOR && step && !step->part &&
            step->probe.kind == all[i].probe.kind &&
            memcmp(step->probe.effect, all[i].probe.effect, sizeof(step->probe.effect)) == 0)
            step->part = g_steal_pointer(&all[i].operation);
    }
    for (unsigned i = 0; i < choices->len; i++)
        if (all[i].operation)
            all[kept++] = all[i];
    g_array_set_size(choices, kept);
}

/* The cheapest instruction from `node` on at which these registers still have their values. */
static uint32_t best_while_whole(struct selector *selector, const struct flow *flow, uint32_t node,
                                 uint32_t registers)
{
    uint32_t first, last, best = FLOW_NONE;
    bool read = false;

    flow__straight_run(flow, node, &first, &last);
    for (uint32_t i = node; i <= last; i++) {
        const struct instruction *instruction = &flow->nodes[i].instruction;
        bool usable = is_usable(selector, flow, i);

        if (usable && (instruction->traits & TRAIT_EMULATED))
            return i;
        if (usable && best == FLOW_NONE)
            best = i;
        read |= instruction->reads & registers;
        /* A hot counter may use a register that nothing reads any more. */
        if ((instruction->writes & registers) || (read && !usable))
            break;
    }
    return best;
}

static void choose_with_frame(struct selector *selector, const struct watch *watch, uint32_t node,
                              enum probe_kind kind)
{
    unsigned base = 0;
    int64_t offset = 0;

    if (node != FLOW_NONE &&
        !binary__cfa_at(selector->request->plan->binary,
                        watch->flow->nodes[node].instruction.address, &base, &offset))
        node = FLOW_NONE;
    choose(selector, watch->operation, kind == PROBE_EXPIRY ? PURPOSE_TIMEOUTS : PURPOSE_ASKS,
           watch->flow, node,
           (struct probe){.kind = kind, .operand = base, .frame_offset = offset});
}

static void choose_for_ask(struct selector *selector, const struct watch *watch)
{
    const struct flow *flow = watch->flow;

    choose_with_frame(selector, watch,
                      best_while_whole(selector, flow, watch->node,
                                       1U << watch->actor | 1U << REGISTER_FOURTH_ARGUMENT),
                      PROBE_ASK);
    for (uint32_t i = 0; i < flow->count; i++) {
        if (flow->nodes[i].unreachable)
            continue;
        if (flow->nodes[i].instruction.flow == FLOW_RETURN)
            choose_with_frame(selector, watch, i, PROBE_ANSWER);
        else if (may_be_tail_call(selector, &flow->nodes[i]))
            choose_with_frame(selector, watch, FLOW_NONE, PROBE_ANSWER);
    }
}

static void choose_for_watch(struct selector *selector, const struct watch *watch)
{
    if (watch->kind == WATCH_ASK)
        choose_for_ask(selector, watch);
    else if (watch->kind == WATCH_EXPIRY)
        choose_with_frame(selector, watch, best_in_run(selector, watch->flow, watch->node, false),
                          PROBE_EXPIRY);
    else
        choose(selector, watch->operation, PURPOSE_PANICS, watch->flow, watch->node,
               (struct probe){.kind = PROBE_PANIC, .operand = watch->actor});
}

static int by_operation(const void *left, const void *right)
{
    const struct choice *a = left, *b = right;

    if (a->purpose != b->purpose)
        return (int)a->purpose - (int)b->purpose;
    return (int)a->operation->id - (int)b->operation->id;
}

GArray *selection__make(const struct probe_request *request, int memory)
{
    const GArray *sites = request->plan->sites;
    struct selector selector = {request, memory, g_array_new(false, false, sizeof(struct choice)),
                                g_hash_table_new_full(NULL, NULL, NULL, g_free)};

    for (unsigned i = 0; i < sites->len; i++)
        if (!request->counted || !request->counted[i])
            choose_for_site(&selector, &g_array_index(sites, struct site, i));
    share_steps(selector.choices);
    choose_for_bodies(&selector);
    for (unsigned i = 0; i < request->plan->watches->len; i++)
        choose_for_watch(&selector, &g_array_index(request->plan->watches, struct watch, i));
    g_hash_table_unref(selector.usable);
    g_array_sort(selector.choices, by_operation);
    return selector.choices;
}
