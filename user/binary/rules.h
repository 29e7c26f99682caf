/* How to get from a frame to its caller's, for each address of a binary. */
#pragma once

#include "arch/frames.h"
#include "binary/binary.h"

/* In place of a register: the canonical frame address. */
#define BASE_CFA REGISTER_COUNT

/* Gives a value: base + offset or an expression's result, then maybe what is stored there. */
struct recipe {
    uint8_t target; /* the caller's register that this is the value of */
    uint8_t base;
    bool in_memory;
    uint8_t length; /* of the expression; 0 if there is none */
    int32_t offset;
    const uint8_t *expression;
};

enum rule_kind {
    RULE_TABLE,  /* from .eh_frame or .debug_frame */
    RULE_SIGNAL, /* likewise, but the caller was interrupted */
    RULE_ROOT,   /* there is no caller */
    RULE_GUESS,  /* from reading the code; believe it only if it leads to a return address */
    RULE_CLONE,  /* likewise, but this is a new thread's root if the system call gave 0 */
    RULE_NONE,
};

struct frame_rule {
    uint8_t kind; /* enum rule_kind */
    bool planted; /* the return address was put there by hand: it is the start of a function */
    bool no_frame_pointer; /* the code shows that it keeps none that can be followed */
    uint8_t count;
    struct recipe cfa;
    /* The first `count` are used. Other registers keep their values, and SP becomes the CFA. */
    struct recipe saved[REGISTER_COUNT];
};

/* Cached, and never NULL. `address` is a return address unless it is `executing`. */
const struct frame_rule *binary__rule_at(struct binary *binary, uint64_t address, bool executing);
bool binary__follows_call(const struct binary *binary, uint64_t address);

void frame_rule__from_layout(struct frame_rule *rule, const struct frame_layout *layout);
