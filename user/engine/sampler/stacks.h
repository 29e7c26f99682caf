/* The samples so far, aggregated by thread, CPU and call path. Nothing here has a name yet. */
#pragma once

#include "binary/binary.h"

enum location_kind {
    LOCATION_EXECUTING, /* the address is that of the next instruction: a leaf or a signal's victim
                         */
    LOCATION_CALLING,   /* the address is a return address */
    LOCATION_KERNEL,
};

/* Interned: equal locations have the same address in memory. */
struct location {
    struct binary *binary; /* NULL in the kernel and in code that has no file */
    uint64_t address;      /* in the binary, or else in memory */
    enum location_kind kind;
};

struct sampled_thread {
    pid_t pid, tid;
    char *process_name, *name;
};

struct sampled_stack {
    const struct sampled_thread *thread;
    unsigned cpu;
    bool whole; /* it reaches _start or the thread's entry */
    uint64_t samples;
    size_t depth;
    const struct location *const *locations; /* innermost first, so the kernel's come first */
};

struct stacks;

void stacks__each(const struct stacks *stacks,
                  void (*visit)(const struct sampled_stack *stack, void *context), void *context);
