/* Finds where probes can see the target and the outcome of an ask, and the victim of a panic. */
#include <string.h>

#include "arch/registers.h"
#include "discover/handlers.h"

/* The functions in which some bytes look like a relative reference to `target`. */
static GPtrArray *users_of(struct binary *binary, uint64_t target)
{
    GPtrArray *users = g_ptr_array_new();
    size_t count, size;
    const struct symbol *symbols = binary__symbols(binary, &count);
    uint64_t end = 0;

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        const uint8_t *code = symbol->kind == SYMBOL_FUNCTION && symbol->address >= end
                                  ? binary__bytes(binary, symbol->address, &size)
                                  : NULL;
        int32_t distance;

        if (!code || symbol->address == target)
            continue;
        size = MIN(size, symbol->size);
        end = symbol->address + size;
        for (size_t at = sizeof(distance); at <= size; at++) {
            memcpy(&distance, code + at - sizeof(distance), sizeof(distance));
            if (symbol->address + at + distance == target) {
                g_ptr_array_add(users, (void *)symbol);
                break;
            }
        }
    }
    return users;
}

/* The runtime's functions are in every program, and most programs should not pay for probes. */
static bool may_be_called(struct binary *binary, const struct symbol *function)
{
    g_autoptr(GPtrArray) users = function ? users_of(binary, function->address) : NULL;

    return users && (users->len || !binary__is_program(binary));
}

static void add_watch(struct planner *planner, struct watch watch)
{
    g_array_append_val(planner->plan->watches, watch);
}

/* Marks what `start` reaches without passing `avoided`, and returns whether a return is in it. */
static bool reach(const struct flow *flow, uint32_t start, uint32_t avoided, bool *seen)
{
    g_autoptr(GArray) work = g_array_new(false, false, sizeof(uint32_t));
    bool returns = false;

    g_array_append_val(work, start);
    for (unsigned i = 0; i < work->len; i++) {
        uint32_t node = g_array_index(work, uint32_t, i);

        if (node == FLOW_NONE || node == avoided || seen[node])
            continue;
        seen[node] = true;
        returns |= flow->nodes[node].instruction.flow == FLOW_RETURN;
        g_array_append_val(work, flow->nodes[node].next);
        g_array_append_val(work, flow->nodes[node].taken);
    }
    return returns;
}

static uint32_t find_timed_wait(struct binary *binary, const struct flow *flow)
{
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct instruction *call = &flow->nodes[i].instruction;
        const struct symbol *callee =
            call->flow == FLOW_CALL ? binary__function_at(binary, call->target) : NULL;

        if (callee && strstr(callee->name, "cond_timedwait"))
            return i;
    }
    return FLOW_NONE;
}

/*
 * An asker that gives up leaves word for the late reply. That is the one store after the wait that
 * not every ask makes. The probes check this guess against the asks that they time.
 */
static uint32_t find_expiry(struct binary *binary, const struct flow *flow)
{
    uint32_t wait = find_timed_wait(binary, flow), found = FLOW_NONE;
    g_autofree bool *after = flow__new_marks(flow);

    reach(flow, wait, FLOW_NONE, after);
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct instruction *store = &flow->nodes[i].instruction;

        if (!after[i] || store->flow != FLOW_NEXT ||
            (store->traits & (TRAIT_STORES | TRAIT_LOCKED)) != TRAIT_STORES)
            continue;
        g_autofree bool *seen = flow__new_marks(flow);

        if (!reach(flow, wait, i, seen))
            continue;
        if (found != FLOW_NONE)
            return FLOW_NONE;
        found = i;
    }
    return found;
}

static void watch_asks(struct planner *planner, const struct copy *ask)
{
    uint32_t expiry = find_expiry(planner->binary, ask->flow);

    add_watch(planner, (struct watch){WATCH_ASK, ask->operation, ask->flow, ask->flow->entry,
                                      REGISTER_ARGUMENT});
    if (expiry != FLOW_NONE)
        add_watch(planner, (struct watch){WATCH_EXPIRY, ask->operation, ask->flow, expiry, 0});
}

/* The hook's first argument is the actor, or a number that was just loaded from the actor. */
static void watch_death(struct planner *planner, struct watch watch)
{
    uint32_t first, last;

    flow__straight_run(watch.flow, watch.node, &first, &last);
    for (uint32_t i = watch.node; i-- > first;) {
        const struct instruction *load = &watch.flow->nodes[i].instruction;

        if (!(load->writes & 1U << REGISTER_ARGUMENT))
            continue;
        if ((load->traits & TRAIT_LOADS) && __builtin_popcount(load->reads) == 1) {
            watch.node = i;
            watch.actor = __builtin_ctz(load->reads);
        }
        break;
    }
    add_watch(planner, watch);
}

static void plan_panics(struct planner *planner, const struct preset *preset)
{
    struct binary *binary = planner->binary;
    const struct symbol *hook = binary__symbol_named(binary, preset->death_hook);
    struct copy copy = {.flow = hook ? planner__flow(planner, hook->address, NULL) : NULL};

    if (!copy.flow)
        return;
    copy.operation = catalog__detail(planner->catalog, "panics", ROLE_PANIC, NULL);
    copy.address = hook->address;
    calls__plan(planner, &copy);
    if (!may_be_called(binary, binary__symbol_named(binary, preset->panic)))
        return;
    g_autoptr(GPtrArray) users = users_of(binary, hook->address);

    for (unsigned u = 0; u < users->len; u++) {
        const struct symbol *user = users->pdata[u];
        const struct flow *flow = planner__flow(planner, user->address, NULL);

        for (uint32_t i = 0; flow && i < flow->count; i++) {
            const struct instruction *call = &flow->nodes[i].instruction;

            if (call->target == hook->address && call->flow != FLOW_BRANCH &&
                call->address - user->address < user->size)
                watch_death(planner, (struct watch){WATCH_PANIC, copy.operation, flow, i,
                                                    REGISTER_ARGUMENT});
        }
    }
}

void watches__plan(struct planner *planner)
{
    const struct preset *preset = catalog__preset(planner->catalog);
    bool runtime = false;

    for (unsigned i = 0; i < planner->copies->len; i++) {
        const struct copy *copy = &g_array_index(planner->copies, struct copy, i);

        runtime |= copy->operation->role == ROLE_SEND;
        if (copy->flow && !copy->inlined && !copy->remainder && !copy->clone &&
            g_str_equal(copy->operation->name, preset->ask) &&
            may_be_called(planner->binary, copy->flow->function))
            watch_asks(planner, copy);
    }
    if (runtime)
        plan_panics(planner, preset);
}
