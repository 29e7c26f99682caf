/* The control-flow graph of one function, its cold pieces included, decoded from its start. */
#pragma once

#include "arch/instruction.h"
#include "binary/binary.h"

#define FLOW_NONE UINT32_MAX

struct flow_node {
    struct instruction instruction;
    uint32_t next;  /* the node that it falls through to, also after a call, or FLOW_NONE */
    uint32_t taken; /* the node that it jumps to inside this function, or FLOW_NONE */
    uint32_t first_predecessor, predecessor_count; /* in flow.predecessors */
    /*
     * Control may also arrive in a way that no edge shows: the function's entry, a jump table, a
     * computed goto, an exception. When in doubt this is true.
     */
    bool entered;
    bool unreachable; /* padding that never runs */
};

/* Whether it is a jump or a branch with no edge in the graph: out of the function, or indirect. */
static inline bool flow_node__jumps_away(const struct flow_node *node)
{
    uint8_t kind = node->instruction.flow;

    return (kind == FLOW_JUMP || kind == FLOW_BRANCH) && node->taken == FLOW_NONE;
}

struct flow {
    const struct symbol *function;
    struct flow_node *nodes; /* by address; the padding after each piece is included */
    uint32_t count;
    uint32_t entry;
    uint32_t *predecessors; /* node indexes; unreachable nodes are not listed */
    struct symbol nameless; /* what `function` points to, if it has no symbol */
};

/* The function that holds `address`: by its symbol, or else by its entry in the unwind table. */
bool flow__function_at(struct binary *binary, uint64_t address, struct symbol *function);

/* The graph of the function that holds `address`. Fails if any of it cannot be decoded. */
struct flow *flow__new(struct binary *binary, uint64_t address, GError **error);
/* The same, for many graphs of one binary: they share the tables in `landings`. */
struct landings;
struct flow *flow__new_with(struct landings *landings, uint64_t address, GError **error);
void flow__free(struct flow *flow);

/* One flag for each node, all false. The caller frees them. */
bool *flow__new_marks(const struct flow *flow);

/* The node of the instruction that starts at `address`, or FLOW_NONE. */
uint32_t flow__find(const struct flow *flow, uint64_t address);

/*
 * The nodes first..last around `node` that run exactly as often as it does: no branch, join or
 * call lies between them.
 */
void flow__straight_run(const struct flow *flow, uint32_t node, uint32_t *first, uint32_t *last);
