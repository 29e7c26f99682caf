/* Turns the registers and a copy of the stack into a call path, without frame pointers. */
#pragma once

#include "arch/registers.h"
#include "target/process.h"

struct unwind_input {
    const struct registers *registers;
    const uint8_t *stack; /* starts RED_ZONE bytes below the stack pointer; absent pages are zero */
    uint64_t stack_address;
    size_t stack_size;
    /* The resolved executable mapping that holds `address`, or NULL. */
    const struct mapping *(*mapping_at)(const void *context, uint64_t address);
    const void *context;
    /* As in sampler_options, for the victims of signals. It may be NULL, and gets `context` too. */
    bool (*leave_stub)(void *stub_context, const struct process *process, uint64_t *address);
    void *stub_context;
};

struct unwound_frame {
    struct binary *binary;
    uint64_t address; /* in the binary, or in memory if binary is NULL */
    bool executing;   /* a leaf or a signal's victim, not a return address */
};

enum unwind_end {
    UNWIND_WHOLE,        /* reached the entry of the program, a thread or a coroutine */
    UNWIND_OUT_OF_STACK, /* the next frame lies outside the copy */
    UNWIND_TOO_DEEP,     /* more frames than there was room for */
    UNWIND_NO_MAPPING,   /* an address outside all known code */
    UNWIND_NO_RULE,      /* code with neither an unwind table nor a frame pointer */
    UNWIND_BAD_RULE,     /* a rule that cannot be evaluated, or that leads nowhere */
};

/* Fills `frames`, innermost first. However it ends, the first *depth of them are good. */
enum unwind_end unwind__stack(const struct unwind_input *input, struct unwound_frame *frames,
                              size_t max, size_t *depth);
