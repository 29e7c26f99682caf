/* Divides a step's code between the labels of its dispatch table, and counts each label. */
#include "discover/handlers.h"

#define UNREACHED UINT32_MAX
#define SHARED (UINT32_MAX - 1)

#define MERGED "the compiler merged its start with other code"

struct division {
    struct planner *planner;
    const struct copy *step;
    const struct flow *flow;
    GArray *handlers;
    uint32_t *labels; /* by node: the index of its handler plus 1, or 0 */
    uint32_t *owners; /* by node: the index of the one handler that reaches it */
    bool indirect;    /* false where the compiler saw only one place to go */
};

static void clear_handler(void *data)
{
    struct handler *handler = data;

    g_string_free(handler->ids, true);
    g_array_unref(handler->nodes);
    g_free(handler->message);
}

static struct handler *handler_at(const struct division *division, unsigned index)
{
    return &g_array_index(division->handlers, struct handler, index);
}

static void find_labels(struct division *division, const GArray *table)
{
    for (unsigned id = 0; id < table->len; id++) {
        uint32_t node = flow__find(division->flow, g_array_index(table, uint64_t, id));
        struct handler *handler;

        if (node == FLOW_NONE)
            continue;
        if (!division->labels[node]) {
            struct handler added = {.label = node,
                                    .ids = g_string_new(NULL),
                                    .nodes = g_array_new(false, false, sizeof(uint32_t))};

            g_array_append_val(division->handlers, added);
            division->labels[node] = division->handlers->len;
        }
        handler = handler_at(division, division->labels[node] - 1);
        g_string_append_printf(handler->ids, "%s#%u", handler->id_count++ ? "+" : "", id);
    }
}

/* The compiler puts unrelated code right after such a call. */
static bool never_returns(const struct division *division, const struct instruction *call)
{
    const struct symbol *callee = call->flow == FLOW_CALL
                                      ? binary__function_at(division->planner->binary, call->target)
                                      : NULL;

    return callee &&
           (g_str_has_prefix(callee->name, "__stack_chk_fail") ||
            g_str_equal(callee->name, "abort@plt") || g_str_equal(callee->name, "exit@plt") ||
            g_str_equal(callee->name, catalog__preset(division->planner->catalog)->panic));
}

/* Gives `owner` what `start` reaches, and lists it. A node changes hands twice at most. */
static void spread(struct division *division, uint32_t start, uint32_t owner, GArray *reached)
{
    g_autoptr(GArray) work = g_array_new(false, false, sizeof(uint32_t));

    g_array_append_val(work, start);
    for (unsigned i = 0; i < work->len; i++) {
        uint32_t node = g_array_index(work, uint32_t, i);

        if (node == FLOW_NONE || division->owners[node] == owner ||
            division->owners[node] == SHARED ||
            (!reached && !division->indirect && division->labels[node]))
            continue;
        const struct flow_node *here = &division->flow->nodes[node];

        division->owners[node] = division->owners[node] == UNREACHED ? owner : SHARED;
        if (reached)
            g_array_append_val(reached, node);
        if (!never_returns(division, &here->instruction))
            g_array_append_val(work, here->next);
        g_array_append_val(work, here->taken);
    }
}

static void divide(struct division *division)
{
    const struct flow *flow = division->flow;

    for (uint32_t i = 0; i < flow->count; i++) {
        const struct instruction *instruction = &flow->nodes[i].instruction;

        division->owners[i] = UNREACHED;
        division->indirect |= instruction->flow == FLOW_JUMP && !instruction->target;
    }
    /* An indirect jump inside the only handler, such as a switch, is not the dispatch. */
    if (division->handlers->len == 1 && division->indirect) {
        division->indirect = false;
        spread(division, flow->entry, SHARED, NULL);
        for (uint32_t i = 0; i < flow->count; i++)
            division->indirect |= division->owners[i] == SHARED &&
                                  flow->nodes[i].instruction.flow == FLOW_JUMP &&
                                  !flow->nodes[i].instruction.target;
        for (uint32_t i = 0; i < flow->count; i++)
            division->owners[i] = UNREACHED;
    }
    spread(division, flow->entry, SHARED, NULL);
    for (unsigned i = 0; i < division->handlers->len; i++)
        spread(division, handler_at(division, i)->label, i, handler_at(division, i)->nodes);
    for (unsigned i = 0; i < division->handlers->len; i++) {
        GArray *nodes = handler_at(division, i)->nodes;
        uint32_t *items = (uint32_t *)nodes->data, kept = 0;

        for (unsigned n = 0; n < nodes->len; n++)
            if (division->owners[items[n]] == i)
                items[kept++] = items[n];
        g_array_set_size(nodes, kept);
    }
}

/* Whether the edges into a label can be told from the dispatch, and taken back. */
static bool can_be_counted(const struct division *division, uint32_t label)
{
    const struct flow *flow = division->flow;
    const struct flow_node *here = &flow->nodes[label];
    unsigned dispatches = 0;

    for (uint32_t i = 0; i < here->predecessor_count; i++) {
        uint32_t from = flow->predecessors[here->first_predecessor + i];
        const struct instruction *source = &flow->nodes[from].instruction;

        if (division->owners[from] == UNREACHED || never_returns(division, source))
            continue;
        if (source->flow == FLOW_CALL || (source->traits & TRAIT_PINNED))
            return false;
        dispatches += division->owners[from] == SHARED;
    }
    return label != flow->entry && (division->indirect || dispatches == 1);
}

static void count_label(const struct division *division, const struct copy *copy, uint32_t label)
{
    const struct flow *flow = division->flow;
    const struct flow_node *here = &flow->nodes[label];

    if (!can_be_counted(division, label)) {
        planner__add_gap(division->planner, copy, false, MERGED);
        return;
    }
    planner__add_site(division->planner, copy, SITE_PASS, label)->effect[0].count = 1;
    for (uint32_t i = 0; i < here->predecessor_count; i++) {
        uint32_t from = flow->predecessors[here->first_predecessor + i];
        const struct flow_node *source = &flow->nodes[from];
        bool branches = source->instruction.flow == FLOW_BRANCH && source->taken != source->next;

        if (division->owners[from] == UNREACHED || never_returns(division, &source->instruction) ||
            (!division->indirect && division->owners[from] == SHARED))
            continue;
        planner__add_site(division->planner, copy, branches ? SITE_BRANCH : SITE_PASS, from)
            ->effect[branches && source->taken == label]
            .count = -1;
    }
}

static void add_spans(const struct division *division, const struct handler *handler,
                      const struct operation *operation)
{
    struct planner *planner = division->planner;

    for (unsigned i = 0; i < handler->nodes->len; i++) {
        const struct instruction *code =
            &division->flow->nodes[g_array_index(handler->nodes, uint32_t, i)].instruction;

        planner__add_span(planner, operation,
                          (struct address_range){code->address, code->address + code->length},
                          HANDLER_DEPTH);
    }
    /* After a tail call, the step is no longer on the stack. */
    if (handler->function) {
        struct address_range range = {handler->function->address,
                                      handler->function->address + handler->function->size};

        planner__add_span(planner, operation, range, HANDLER_DEPTH);
        planner__add_span(planner, operation->type, range, TYPE_DEPTH);
    }
}

static void plan_handler(const struct division *division, const struct handler *handler)
{
    const struct operation *type = division->step->operation;
    struct catalog *catalog = division->planner->catalog;
    g_autofree char *name =
        g_strconcat(type->name, ".", handler->message ? handler->message : handler->ids->str, NULL);
    struct copy copy = *division->step;

    copy.operation = catalog__detail(catalog, name, ROLE_HANDLER, type);
    copy.address = division->flow->nodes[handler->label].instruction.address;
    if (handler->file)
        catalog__set_source(catalog, copy.operation, handler->file, handler->line);
    count_label(division, &copy, handler->label);
    add_spans(division, handler, copy.operation);
}

void handlers__plan(struct planner *planner, const struct copy *step, GHashTable *tables)
{
    const GArray *table = dispatch__table_of(tables, step->flow);
    g_autoptr(GArray) handlers = g_array_new(false, false, sizeof(struct handler));
    g_autofree uint32_t *labels = g_new0(uint32_t, step->flow->count);
    g_autofree uint32_t *owners = g_new0(uint32_t, step->flow->count);
    struct division division = {planner, step, step->flow, handlers, labels, owners, false};

    if (!table)
        return;
    g_array_set_clear_func(handlers, clear_handler);
    find_labels(&division, table);
    divide(&division);
    handler_names__find(planner, step, handlers);
    for (unsigned i = 0; i < handlers->len; i++)
        plan_handler(&division, handler_at(&division, i));
}
