/* Keeps the placed counters and hooks, and finds the registers that each may use. */
#include "engine/hot/points.h"

enum {
    COST_COUNTER = 4,
    COST_SPILL = 4,
    COST_SAVING_FLAGS = 40,
    LOOKAHEAD = 24, /* instructions searched for a dead register */
};

void points__init(struct points *points, bool running)
{
    *points =
        (struct points){windows__new(running), g_array_new(false, false, sizeof(struct point)),
                        g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
}

void points__clear(struct points *points)
{
    windows__free(points->windows);
    g_array_unref(points->list);
    g_hash_table_unref(points->index);
    g_hash_table_unref(points->tested);
}

static uint32_t reserved(const struct points *points, const struct flow *flow)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(points->tested, flow));
}

void points__reserve(struct points *points, const struct flow *flow, unsigned tested)
{
    g_hash_table_insert(points->tested, (void *)flow,
                        GUINT_TO_POINTER(reserved(points, flow) | 1U << tested));
}

/* The registers that are overwritten before they are read, on every path from `node`. */
static uint32_t dead_before(const struct flow *flow, uint32_t node, unsigned lookahead)
{
    const struct flow_node *here;
    uint32_t dead = 0;

    if (node == FLOW_NONE || lookahead == 0)
        return 0;
    here = &flow->nodes[node];
    switch (here->instruction.flow) {
    case FLOW_NEXT:
        dead = dead_before(flow, here->next, lookahead - 1);
        break;
    case FLOW_BRANCH:
        lookahead = lookahead * 2 / 3;
        dead = dead_before(flow, here->next, lookahead) & dead_before(flow, here->taken, lookahead);
        break;
    case FLOW_JUMP:
        dead = dead_before(flow, here->taken, lookahead - 1);
        break;
    case FLOW_RETURN:
        dead = REGISTER_SET_FLAGS;
        break;
    default:
        break;
    }
    return (dead | here->instruction.kills) & ~here->instruction.reads;
}

static uint32_t dead_at(struct spot spot)
{
    const struct flow_node *here = &spot.flow->nodes[spot.node];

    if (spot.position == POINT_BEFORE)
        return dead_before(spot.flow, spot.node, LOOKAHEAD);
    return dead_before(spot.flow, spot.position == POINT_AFTER ? here->next : here->taken,
                       LOOKAHEAD);
}

static struct point point_at(struct spot spot, struct stub_count count)
{
    return (struct point){spot.flow->nodes[spot.node].instruction.address, spot.position, 0, count};
}

static void *key_of(const struct point *point)
{
    return (void *)(point->address << 12 | point->count.tested << 8 |
                    point->count.result_bytes << 4 | point->count.adds_result << 3 |
                    (point->hook != 0) << 2 | point->position);
}

static const struct point *find(const struct points *points, const struct point *wanted)
{
    unsigned index = GPOINTER_TO_UINT(g_hash_table_lookup(points->index, key_of(wanted)));
    const struct point *found =
        index < points->list->len ? &g_array_index(points->list, struct point, index) : NULL;

    return found && key_of(found) == key_of(wanted) ? found : NULL;
}

unsigned points__cost(const struct points *points, struct spot spot, struct stub_count count)
{
    unsigned cost = windows__cost(points->windows, spot.flow, spot.node);
    struct point point = point_at(spot, count);
    uint32_t dead;

    if (cost == WINDOW_IMPOSSIBLE || find(points, &point))
        return cost;
    dead = dead_at(spot);
    /* Samples trail the instruction that was slow, so a counter is better off before it. */
    return cost + COST_COUNTER + (spot.position != POINT_BEFORE) +
           (dead & REGISTER_SET_FLAGS ? 0 : COST_SAVING_FLAGS) +
           (dead & ~REGISTER_SET_FLAGS ? 0 : COST_SPILL);
}

static unsigned add(struct points *points, struct spot spot, struct point point)
{
    const struct point *known = find(points, &point);

    if (known)
        return known->count.counter;
    windows__cover(points->windows, spot.flow, spot.node);
    point.count.counter = points->list->len * COUNTERS_PER_POINT;
    point.count.dead = dead_at(spot) & ~reserved(points, spot.flow);
    g_hash_table_insert(points->index, key_of(&point), GUINT_TO_POINTER(points->list->len));
    g_array_append_val(points->list, point);
    return point.count.counter;
}

unsigned points__add_counter(struct points *points, struct spot spot, struct stub_count count)
{
    return add(points, spot, point_at(spot, count));
}

void points__add_hook(struct points *points, struct spot spot, unsigned reason)
{
    struct point point = point_at(spot, (struct stub_count){0});

    point.hook = reason;
    if (windows__cost(points->windows, spot.flow, spot.node) != WINDOW_IMPOSSIBLE)
        add(points, spot, point);
}

static int compare_points(const void *left, const void *right)
{
    const struct point *a = left, *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (int)a->position - (int)b->position;
}

void points__sort(struct points *points)
{
    g_array_sort(points->list, compare_points);
}
