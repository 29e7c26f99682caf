/* Where one binary performs the catalog's operations: the sites to count and the code to time. */
#pragma once

#include "discover/actors.h"
#include "discover/catalog.h"
#include "discover/flow.h"

/* A site has two outcomes, numbered as below. */
enum site_kind {
    SITE_PASS,     /* 0: the instruction is about to run */
    SITE_BRANCH,   /* a conditional branch. 0: falls through, 1: taken */
    SITE_RETURN,   /* a return. 0: the result is not zero, 1: it is zero */
    SITE_REGISTER, /* the instruction is about to run. 0: `tested` is not zero, 1: it is zero */
};

/* What one outcome adds to its operation. A negative weight takes back a double count. */
struct site_effect {
    int count;
    int misses;
};

/* Several sites may share an instruction. */
struct site {
    enum site_kind kind;
    const struct operation *operation;
    const struct flow *flow;
    uint32_t node; /* the instruction, in `flow` */
    uint64_t address;
    struct site_effect effect[2];
    uint8_t result_bytes; /* SITE_RETURN and SITE_REGISTER: the width of what is tested */
    uint8_t tested;       /* for both, the register that holds it (arch/registers.h) */
    bool counts_result;   /* for both, outcome 0 adds the result, not 1, to the count */
    bool inlined;
};

/* A copy of an operation that could not be given sites, so that its figures are lower bounds. */
struct gap {
    const struct operation *operation;
    uint64_t address;
    bool misses_only; /* the count is still whole */
    bool borrowed;    /* it is there only because an earlier binary hides copies */
    char *why;
};

#define HIDDEN_COPIES                                                                              \
    "code with no debug info may hold inlined copies: build with -g, the runtime library too, or " \
    "give such a build with --debug-file"

/* An out-of-line function that is an operation. */
struct body {
    const struct operation *operation;
    const struct flow *flow;
};

struct plan {
    struct binary *binary;
    GArray *sites;  /* struct site, by address */
    GArray *gaps;   /* struct gap */
    GArray *bodies; /* struct body */

    bool hides_copies;
    GPtrArray *hidden; /* the operations that get HIDDEN_COPIES, even if a later binary has them */

    GArray *actor_types; /* struct actor_type */
    GArray *watches;     /* struct watch */
};

/* Never fails: what cannot be analysed becomes a gap. Quick for a binary with no operations. */
struct plan *plan__new(struct catalog *catalog, struct binary *binary);
void plan__free(struct plan *plan);

/* The operations whose time includes the instruction at `address`, innermost first. */
size_t plan__operations_at(const struct plan *plan, uint64_t address,
                           const struct operation **operations, size_t max);

/* The graph that holds `address` if the plan has one, else NULL. */
const struct flow *plan__flow_at(const struct plan *plan, uint64_t address);
