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

/* Follows the code from `code + at` to a return, and sees what it would take off the stack. */
bool frame__simulate_return(const uint8_t *code, size_t size, size_t at, struct frame_layout *out);

/* Whether the `size` bytes before `address` can end with a call. */
bool frame__follows_call(const uint8_t *address, size_t size);
/* Whether this is the C library's code that a coroutine of makecontext returns into. */
bool frame__is_coroutine_root(const uint8_t *code, size_t size);
bool frame__is_system_call(const uint8_t *code, size_t size);
