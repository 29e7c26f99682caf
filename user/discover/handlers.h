/* What the parts of discovery that deal with actor types share. */
#pragma once

#include "discover/planner.h"

/* The depths of their spans, which put a handler inside its type and a type inside its step. */
enum {
    TYPE_DEPTH = 1,
    HANDLER_DEPTH = 2,
};

/* The code that a dispatch table leads to for one message, or for several that were merged. */
struct handler {
    uint32_t label; /* a node of the step's graph */
    GString *ids;   /* #3, or #3+#4 */
    unsigned id_count;
    GArray *nodes;                 /* uint32_t: those that only this label reaches, nearest first */
    char *message;                 /* or NULL */
    const struct symbol *function; /* its out-of-line code, or NULL */
    unsigned distance;             /* from the label to the call of that */
    const char *file;
    unsigned line;
};

/* dispatch.c: the address of each dispatch table -> a GArray of its uint64_t entries. */
GHashTable *dispatch__tables(struct planner *planner);
/* The entries of the table that this step uses, or NULL. */
const GArray *dispatch__table_of(GHashTable *tables, const struct flow *step);

/* handlers.c: `step` has the type as its operation. */
void handlers__plan(struct planner *planner, const struct copy *step, GHashTable *tables);

/* handler_names.c: fills in the message, the function and the source of each struct handler. */
void handler_names__find(struct planner *planner, const struct copy *step, GArray *handlers);

/* watches.c: fills the plan's watches, and counts panics. */
void watches__plan(struct planner *planner);
