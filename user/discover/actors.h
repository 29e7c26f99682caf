/* The actor types of one binary, and the places where asks and panics can be watched. */
#pragma once

#include "discover/catalog.h"
#include "discover/flow.h"

struct actor_type {
    char *name;                        /* Parser */
    uint64_t step;                     /* the address of Parser_step, which each such actor holds */
    const struct flow *flow;           /* of the step, or NULL if it cannot be decoded */
    const struct operation *operation; /* of ROLE_ACTOR */
};

enum watch_kind {
    WATCH_ASK,    /* the entry of the ask function */
    WATCH_EXPIRY, /* an instruction in it that only an ask with no reply runs */
    WATCH_PANIC,  /* runs once for each actor that a panic ends, which is then in `actor` */
};

struct watch {
    enum watch_kind kind;
    const struct operation *operation;
    const struct flow *flow;
    uint32_t node;
    uint8_t actor; /* a register (arch/registers.h) */
};
