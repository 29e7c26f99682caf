/* Follows the signs of the registers through a graph, apart for paths that have moved something. */
#include "discover/progress.h"

#include "arch/arithmetic.h"

/* Register sets that hold on every path seen so far. They only shrink, so the search ends. */
struct signs {
    uint32_t zero, positive, either;
    bool reached;
};

/* A place is twice a node's index, plus 1 on the paths that have moved something. */
struct search {
    struct signs *signs; /* for each place */
    GArray *work;        /* places */
};

static struct signs signs_after(struct binary *binary, const struct instruction *step,
                                struct signs before)
{
    uint32_t target = step->kills & ~REGISTER_SET_FLAGS, source = step->reads;
    struct signs after = {before.zero & ~step->writes, before.positive & ~step->writes,
                          before.either & ~step->writes, true};
    size_t size;
    const uint8_t *code = target ? binary__bytes(binary, step->address, &size) : NULL;
    enum arithmetic kind = code ? arithmetic__of(code, size) : ARITHMETIC_OTHER;
    bool copies = kind == ARITHMETIC_COPY;

    if (kind == ARITHMETIC_ZERO || (copies && (before.zero & source)))
        after.zero |= target;
    if (kind == ARITHMETIC_POSITIVE || (copies && (before.positive & source)) ||
        (kind == ARITHMETIC_INCREASE && (before.either & source)))
        after.positive |= target;
    if (copies && (before.either & source))
        after.either |= target;
    after.either |= after.zero | after.positive;
    return after;
}

static void arrive(struct search *search, uint32_t node, bool moved, struct signs signs)
{
    if (node == FLOW_NONE)
        return;
    uint32_t place = 2 * node + moved;
    struct signs *known = &search->signs[place];

    if (known->reached) {
        signs.zero &= known->zero;
        signs.positive &= known->positive;
        signs.either &= known->either;
        if (signs.zero == known->zero && signs.positive == known->positive &&
            signs.either == known->either)
            return;
    }
    *known = signs;
    g_array_append_val(search->work, place);
}

uint32_t *progress__witnesses(struct binary *binary, const struct flow *flow, const uint8_t *steps)
{
    g_autofree struct signs *signs = g_new0(struct signs, 2 * (size_t)flow->count);
    g_autoptr(GArray) work = g_array_new(false, false, sizeof(uint32_t));
    struct search search = {signs, work};
    uint32_t *witnesses = g_new(uint32_t, flow->count);

    for (uint32_t i = 0; i < flow->count; i++)
        if (flow->nodes[i].entered)
            arrive(&search, i, false, (struct signs){.reached = true});
    while (work->len) {
        uint32_t place = g_array_index(work, uint32_t, work->len - 1);
        const struct flow_node *node = &flow->nodes[place / 2];
        struct signs after = signs_after(binary, &node->instruction, signs[place]);
        uint8_t step = steps[place / 2];
        bool moved = step == PROGRESS_KEEPS ? place % 2 : step == PROGRESS_MOVES;

        g_array_set_size(work, work->len - 1);
        arrive(&search, node->next, moved, after);
        arrive(&search, node->taken, moved, after);
    }
    for (size_t i = 0; i < flow->count; i++)
        witnesses[i] = signs[2 * i].zero & signs[2 * i + 1].positive;
    return witnesses;
}
