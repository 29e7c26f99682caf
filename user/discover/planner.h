/* The state that the parts of discovery share while they fill one plan. */
#pragma once

#include "discover/findings.h"
#include "discover/landings.h"
#include "discover/plan.h"

/* One place where the code of an operation's function stands: out of line, or inlined. */
struct copy {
    const struct operation *operation;
    bool batch; /* of the operation's batch function */
    bool inlined;
    bool clone;     /* the compiler may have changed its parameters and its result */
    bool remainder; /* the rest of a function whose start is elsewhere: time, but no call */
    bool described; /* `die` is set */
    unsigned depth; /* 0 out of line, and more for each level of inlining */
    uint64_t address;
    GArray *ranges; /* struct address_range */
    Dwarf_Die die;
    const struct flow *flow;
};

struct planner {
    struct plan *plan;
    struct catalog *catalog;
    struct binary *binary;
    struct landings *landings;
    GArray *copies;  /* struct copy */
    GArray *covered; /* struct address_range, sorted: the functions that the debug info describes */
    GHashTable *marked; /* the operations that are counted by their marks */
};

/* The graph that holds `address`. It is built once, and the plan keeps it. */
const struct flow *planner__flow(struct planner *planner, uint64_t address, GError **error);

/* Adds a site at `node` of the copy's graph, and returns it until the next one is added. */
struct site *planner__add_site(struct planner *planner, const struct copy *copy,
                               enum site_kind kind, uint32_t node);
/* Counts `weight` each time the jump or call at `node` goes to its target. */
void planner__count_transfer(struct planner *planner, const struct copy *copy, uint32_t node,
                             int weight);
void planner__add_gap(struct planner *planner, const struct copy *copy, bool misses_only,
                      const char *why);
/* Charges the time of these addresses to `operation`. */
void planner__add_span(struct planner *planner, const struct operation *operation,
                       struct address_range range, unsigned depth);

/* copies.c: fills `copies` and `covered`. */
void copies__find(struct planner *planner);
bool copies__described_at(const struct planner *planner, uint64_t address);
/* Whether `symbol` is a .part piece of the function called `name`. */
bool copies__is_part_of(const struct symbol *symbol, const char *name);

/* calls.c: counts the calls of one copy. */
void calls__plan(struct planner *planner, const struct copy *copy);
/* Counts an out-of-line queue operation by its result. False if that cannot be trusted. */
bool calls__plan_returns(struct planner *planner, const struct copy *copy);

/* single.c and batch.c: count all the copies of one queue function in one graph. */
void single__plan(struct planner *planner, const struct copy *copies, size_t count);
void batch__plan(struct planner *planner, const struct copy *copies, size_t count);

/* differences.c: makes lower bounds where a twin differs. `operation` may be NULL. */
void differences__add_gap(struct planner *planner, const struct operation *operation);
void differences__plan(struct planner *planner);

/* actors.c: lists the actor types, and plans their handlers, asks and panics. */
void actors__plan(struct planner *planner);
void actors__clear_type(void *type);

/* marks.c: counts the operations that have marks, and removes their copies. */
void marks__plan(struct planner *planner);

/* sends.c: counts each message once, at the outermost send function. */
void sends__plan(struct planner *planner);
