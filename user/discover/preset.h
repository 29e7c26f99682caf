/* Which functions of an actor runtime form which operation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/role.h"

struct preset_operation {
    const char *name;
    const char *label; /* NULL: the name */
    enum operation_role role;
    bool relays;                /* a send function that only passes on what others took in */
    bool polled;                /* an idle thread calls it in a loop */
    const char *function;       /* one call is one operation */
    const char *batch_function; /* returns how many messages it moved */
};

struct preset {
    const struct preset_operation *operations;
    size_t count;
    /* `<Actor><step_suffix>` is a step if the program has a `<spawn_prefix><Actor>`. */
    const char *step_suffix, *spawn_prefix;
    /* The functions in which its threads look for work, and in which main waits. NULL ends each. */
    const char *const *loops, *const *waits;
    /* A step jumps through a `dispatch_table` to `<Actor><handler_infix><Message>`. */
    const char *dispatch_table, *handler_infix;
    const char *source_suffix; /* of the files that actors are written in */
    const char *ask;           /* takes the target first, and a timeout in milliseconds fourth */
    const char *panic;
    const char *death_hook; /* called for each actor that a panic ends */
    const char *statistics; /* a variable in which the runtime counts its own work */
};

extern const struct preset aether_preset;
