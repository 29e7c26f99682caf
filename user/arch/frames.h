/* What machine code tells about its stack frame where no unwind table does. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "arch/registers.h"

/* What a call pushes, and the size of each saved register. */
#define STACK_SLOT 8

/* The canonical frame address (CFA) is the stack pointer as it will be after returning. */
struct frame_layout {
    unsigned base; /* CFA = this register + offset */
    int64_t offset;
    int32_t saved_at[REGISTER_COUNT]; /* from the CFA; 0 for a register that is not on the stack */
};

/* The frame of a function that keeps a frame pointer, once its prologue has run. */
extern const struct frame_layout frame_pointer_layout;

/* A place in some code. The positions are offsets from `code`. */
struct frame_question {
    const uint8_t *code;
    size_t size, at;
    bool executing;         /* `at` is not a return address */
    size_t start, end;      /* of the function around it; both 0 if that is not known */
    bool starts_with_entry; /* it is called, not a part that is jumped to */
};

/*
 * Follows the code from the function's entry to the place, or else from there to a return, and sees
 * what is on the stack. Either way, tells if it shows that a frame pointer would mislead.
 */
bool frame__simulate(const struct frame_question *question, struct frame_layout *out,
                     bool *no_frame_pointer);

/* Whether the `size` bytes before `address` can end with a call. */
bool frame__follows_call(const uint8_t *address, size_t size);
/* Whether this is the C library's code that a coroutine of makecontext returns into. */
bool frame__is_coroutine_root(const uint8_t *code, size_t size);
bool frame__is_system_call(const uint8_t *code, size_t size);
