/* Infers the operations that tail calls hide from the stack. */
#include "session/tail_calls.h"

#define LONGEST_CALL 8

/* An operation's function that has tail calls. */
struct leaver {
    const struct body *body;
    struct location entry;
};

/* What is known of one return address. */
struct call_site {
    bool direct;        /* it always calls the same function */
    bool open;          /* the code does not say which: it goes through a pointer or the PLT */
    GPtrArray *leavers; /* that it is known to call */
};

struct tail_calls {
    GHashTable *leavers;  /* struct symbol -> struct leaver */
    GHashTable *sites;    /* struct location -> struct call_site */
    GHashTable *landings; /* struct symbol -> GPtrArray of the steps, as leavers, that jump to it */
};

/* Whether it has a jump out of the function: to `callee`, or with NULL, to anywhere. */
static bool jumps_out(const struct flow *flow, const struct symbol *callee)
{
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct flow_node *node = &flow->nodes[i];

        if (flow_node__jumps_away(node) && (!callee || node->instruction.target == callee->address))
            return true;
    }
    return false;
}

static void call_site__free(void *data)
{
    g_ptr_array_unref(((struct call_site *)data)->leavers);
    g_free(data);
}

static void add_landings(struct tail_calls *tail_calls, struct leaver *step)
{
    const struct flow *flow = step->body->flow;

    for (uint32_t i = 0; i < flow->count; i++) {
        const struct instruction *jump = &flow->nodes[i].instruction;
        const struct symbol *target = NULL;
        GPtrArray *steps;

        if (jump->flow != FLOW_CALL && jump->target && flow->nodes[i].taken == FLOW_NONE)
            target = binary__function_at(step->entry.binary, jump->target);
        if (!target || target->address != jump->target)
            continue;
        steps = g_hash_table_lookup(tail_calls->landings, target);
        if (!steps) {
            steps = g_ptr_array_new();
            g_hash_table_insert(tail_calls->landings, (void *)target, steps);
        }
        g_ptr_array_add(steps, step);
    }
}

static void add_leaver(struct tail_calls *tail_calls, const struct leaver *leaver)
{
    const struct symbol *function =
        binary__function_at(leaver->entry.binary, leaver->entry.address);
    struct leaver *kept;

    if (g_hash_table_contains(tail_calls->leavers, function))
        return;
    kept = g_memdup2(leaver, sizeof(*leaver));
    g_hash_table_insert(tail_calls->leavers, (void *)function, kept);
    if (leaver->body->operation->role == ROLE_STEP)
        add_landings(tail_calls, kept);
}

struct tail_calls *tail_calls__new(const struct survey *survey)
{
    struct tail_calls *tail_calls = g_new(struct tail_calls, 1);
    g_autoptr(GList) plans = g_hash_table_get_values(survey->plans);

    tail_calls->leavers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tail_calls->sites = g_hash_table_new_full(NULL, NULL, NULL, call_site__free);
    tail_calls->landings =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (const GList *item = plans; item; item = item->next) {
        const struct plan *plan = item->data;

        for (unsigned i = 0; i < plan->bodies->len; i++) {
            const struct body *body = &g_array_index(plan->bodies, struct body, i);
            uint64_t entry = body->flow->function->address;
            struct leaver leaver = {body, {plan->binary, entry, LOCATION_EXECUTING}};

            if (jumps_out(body->flow, NULL))
                add_leaver(tail_calls, &leaver);
        }
    }
    return tail_calls;
}

void tail_calls__free(struct tail_calls *tail_calls)
{
    if (!tail_calls)
        return;
    g_hash_table_unref(tail_calls->leavers);
    g_hash_table_unref(tail_calls->sites);
    g_hash_table_unref(tail_calls->landings);
    g_free(tail_calls);
}

/* The function that a direct call before this return address goes to, or NULL. */
static const struct symbol *direct_callee(const struct location *caller)
{
    for (size_t length = 1; length <= LONGEST_CALL; length++) {
        uint64_t address = caller->address - length;
        struct instruction call;
        const struct symbol *callee;

        if (!binary__decode(caller->binary, address, &call) || call.length != length ||
            call.flow != FLOW_CALL || !call.target)
            continue;
        callee = binary__function_at(caller->binary, call.target);
        if (callee && callee->address == call.target)
            return callee;
    }
    return NULL;
}

static void add_callee(const struct tail_calls *tail_calls, struct call_site *site,
                       const struct symbol *callee)
{
    struct leaver *leaver = g_hash_table_lookup(tail_calls->leavers, callee);

    if (leaver && !g_ptr_array_find(site->leavers, leaver, NULL))
        g_ptr_array_add(site->leavers, leaver);
}

/* A step that spends all its time after a tail call is never itself seen below the call site. */
static void add_jumping_steps(const struct tail_calls *tail_calls, struct call_site *site,
                              const struct symbol *callee)
{
    const GPtrArray *steps = g_hash_table_lookup(tail_calls->landings, callee);

    for (unsigned i = 0; steps && i < steps->len; i++)
        if (!g_ptr_array_find(site->leavers, steps->pdata[i], NULL))
            g_ptr_array_add(site->leavers, steps->pdata[i]);
}

void tail_calls__observe(struct tail_calls *tail_calls, const struct location *caller,
                         const struct symbol *callee)
{
    struct call_site *site;

    if (!g_hash_table_size(tail_calls->leavers) || !caller->binary ||
        caller->kind != LOCATION_CALLING)
        return;
    site = g_hash_table_lookup(tail_calls->sites, caller);
    if (!site) {
        const struct symbol *target = direct_callee(caller);

        site = g_new(struct call_site, 1);
        *site = (struct call_site){
            target != NULL, !target || g_str_has_suffix(target->name, "@plt"), g_ptr_array_new()};
        g_hash_table_insert(tail_calls->sites, (void *)caller, site);
        add_callee(tail_calls, site, target);
    }
    if (site->open)
        add_callee(tail_calls, site, callee);
    if (!site->direct)
        add_jumping_steps(tail_calls, site, callee);
}

struct elided tail_calls__between(struct tail_calls *tail_calls, const struct location *caller,
                                  const struct symbol *callee)
{
    const struct call_site *site = g_hash_table_lookup(tail_calls->sites, caller);
    struct elided step = {0}, jumper = {0};

    for (unsigned i = 0; site && i < site->leavers->len; i++) {
        const struct leaver *leaver = site->leavers->pdata[i];
        const struct operation *operation = leaver->body->operation;

        if (callee && callee->address == leaver->entry.address)
            return (struct elided){0};
        if (site->direct || (callee && jumps_out(leaver->body->flow, callee)))
            jumper = (struct elided){operation, jumper.operation ? NULL : &leaver->entry};
        /* A pointer that is called to run one actor's step runs nothing but steps. */
        if (operation->role == ROLE_STEP)
            step = (struct elided){operation, step.operation ? NULL : &leaver->entry};
    }
    return jumper.operation ? jumper : step;
}
