/* The search for runs of instructions that can be replaced safely. */
#include "engine/hot/windows.h"

#include "arch/stub.h"

enum {
    COST_INSTRUCTION = 1,
    COST_TWO_JUMPS = 12,
    COST_STORE = 8,
    COST_LAST_RESORT = 200,
};

struct windows {
    bool running;
    GPtrArray *all;
    GHashTable *by_address; /* of each byte that a window holds */
};

struct choice {
    unsigned cost;
    uint32_t first, last;  /* the nodes to add */
    struct window *joined; /* to this window, or NULL for a new one */
};

struct windows *windows__new(bool running)
{
    struct windows *windows = g_new(struct windows, 1);

    *windows = (struct windows){running, g_ptr_array_new_with_free_func(g_free),
                                g_hash_table_new(NULL, NULL)};
    return windows;
}

void windows__free(struct windows *windows)
{
    if (!windows)
        return;
    g_ptr_array_unref(windows->all);
    g_hash_table_unref(windows->by_address);
    g_free(windows);
}

uint64_t window__address(const struct window *window)
{
    return window->flow->nodes[window->first].instruction.address;
}

size_t window__size(const struct window *window)
{
    const struct instruction *last = &window->flow->nodes[window->last].instruction;

    return last->address + last->length - window__address(window);
}

const struct window *windows__at(const struct windows *windows, uint64_t address)
{
    return g_hash_table_lookup(windows->by_address, (void *)address);
}

/* Of any of its bytes: functions that overlap may decode them as different instructions. */
static struct window *holder(const struct windows *windows, const struct flow *flow, uint32_t node)
{
    const struct instruction *instruction = &flow->nodes[node].instruction;
    const struct window *window = NULL;

    for (unsigned i = 0; !window && i < instruction->length; i++)
        window = windows__at(windows, instruction->address + i);
    return (struct window *)window;
}

static bool stores_data(const struct instruction *instruction)
{
    return (instruction->traits & TRAIT_STORES) && !(instruction->traits & TRAIT_FRAME_BASED);
}

/* The last store of a run may be the one that hands a message to another core. */
static bool may_publish(const struct flow *flow, uint32_t node)
{
    uint32_t first, last;

    flow__straight_run(flow, node, &first, &last);
    while (++node <= last)
        if (stores_data(&flow->nodes[node].instruction))
            return false;
    return true;
}

static unsigned cost_to_displace(const struct windows *windows, const struct flow *flow,
                                 uint32_t node)
{
    const struct instruction *instruction = &flow->nodes[node].instruction;

    if (holder(windows, flow, node))
        return WINDOW_IMPOSSIBLE;
    if (flow->nodes[node].unreachable)
        return 0;
    if (instruction->flow == FLOW_CALL || (instruction->traits & TRAIT_PINNED))
        return WINDOW_IMPOSSIBLE;
    /* These hold most of an operation's samples. In running code they can be the only long ones. */
    if ((instruction->traits & TRAIT_LOCKED) ||
        (stores_data(instruction) && may_publish(flow, node)))
        return windows->running ? COST_LAST_RESORT : WINDOW_IMPOSSIBLE;
    return stores_data(instruction) ? COST_STORE : COST_INSTRUCTION;
}

/* Whether `node` may follow node - 1 in a window: nothing else leads to it. */
static bool continues(const struct windows *windows, const struct flow *flow, uint32_t node)
{
    const struct flow_node *here, *before;

    if (node == 0 || node >= flow->count)
        return false;
    here = &flow->nodes[node];
    before = here - 1;
    if (here->entered ||
        before->instruction.address + before->instruction.length != here->instruction.address)
        return false;
    return here->unreachable || (!windows->running && here->predecessor_count == 1 &&
                                 before->next == node && before->taken != node);
}

/* The shortest new window that starts at `first` and holds `node`. */
static struct choice new_window(const struct windows *windows, const struct flow *flow,
                                uint32_t first, uint32_t node)
{
    struct choice choice = {.cost = COST_TWO_JUMPS, .first = first};
    size_t size = 0;

    for (uint32_t i = first; i <= node || size < STUB_JUMP_SIZE; i++) {
        unsigned cost = i == first || continues(windows, flow, i)
                            ? cost_to_displace(windows, flow, i)
                            : WINDOW_IMPOSSIBLE;

        if (cost == WINDOW_IMPOSSIBLE)
            return (struct choice){.cost = WINDOW_IMPOSSIBLE};
        choice.cost += cost;
        choice.last = i;
        size += flow->nodes[i].instruction.length;
    }
    return choice;
}

/* Growing the nearest window on one side saves the two jumps of a new one. */
static struct choice grown_window(const struct windows *windows, const struct flow *flow,
                                  uint32_t node, int step)
{
    struct choice choice = {0};

    for (uint32_t i = node; choice.cost < 2 * COST_TWO_JUMPS; i += step) {
        unsigned cost = cost_to_displace(windows, flow, i);

        if (cost == WINDOW_IMPOSSIBLE || !continues(windows, flow, step > 0 ? i + 1 : i))
            break;
        choice.cost += cost;
        choice.first = MIN(i, node);
        choice.last = MAX(i, node);
        choice.joined = holder(windows, flow, i + step);
        if (choice.joined && choice.joined->flow == flow)
            return choice;
    }
    return (struct choice){.cost = WINDOW_IMPOSSIBLE};
}

static struct choice cheaper(struct choice a, struct choice b)
{
    return b.cost < a.cost ? b : a;
}

static struct choice choose(const struct windows *windows, const struct flow *flow, uint32_t node)
{
    struct window *held = holder(windows, flow, node);
    struct choice best;

    /* Symbols can overlap, and then one graph knows nothing of the other's edges. */
    if (held)
        return (struct choice){held->flow == flow ? 0 : WINDOW_IMPOSSIBLE, node, node, held};
    best = cheaper(grown_window(windows, flow, node, -1), grown_window(windows, flow, node, 1));
    for (uint32_t back = 0; back < STUB_JUMP_SIZE && back <= node; back++)
        if (!flow->nodes[node - back].unreachable)
            best = cheaper(best, new_window(windows, flow, node - back, node));
    return best;
}

unsigned windows__cost(const struct windows *windows, const struct flow *flow, uint32_t node)
{
    return choose(windows, flow, node).cost;
}

void windows__cover(struct windows *windows, const struct flow *flow, uint32_t node)
{
    struct choice choice = choose(windows, flow, node);
    struct window *window = choice.joined;

    if (!window) {
        window = g_new(struct window, 1);
        *window = (struct window){flow, choice.first, choice.last};
        g_ptr_array_add(windows->all, window);
    }
    window->first = MIN(window->first, choice.first);
    window->last = MAX(window->last, choice.last);
    for (uint32_t i = choice.first; i <= choice.last; i++) {
        const struct instruction *instruction = &flow->nodes[i].instruction;

        for (unsigned byte = 0; byte < instruction->length; byte++)
            g_hash_table_insert(windows->by_address, (void *)(instruction->address + byte), window);
    }
}
