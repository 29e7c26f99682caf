/* The samples so far, aggregated by thread, CPU and call path. Nothing here has a name yet. */
#pragma once

#include <sys/types.h>

#include "binary/binary.h"
#include "model/wait.h"

enum location_kind {
    LOCATION_EXECUTING, /* the address is the next instruction's: a leaf or a signal's victim */
    LOCATION_CALLING,   /* the address is a return address */
    LOCATION_KERNEL,
    LOCATION_GENERATED, /* code that has no file; the address is its number in jit_maps.h */
};

/* Interned: equal locations have the same address in memory. */
struct location {
    struct binary *binary; /* NULL in the kernel and in code that has no file */
    uint64_t address;      /* in the binary, or else in memory */
    enum location_kind kind;
};

/* Interned too. A thread that changes its name, or calls exec, has one of these for each name. */
struct sampled_thread {
    pid_t pid, tid;
    char *process_name, *name;
    const char *cgroup; /* these two are as in struct sample */
    bool uncounted;
};

struct sampled_stack {
    const struct sampled_thread *thread;
    unsigned cpu;
    bool whole; /* it reaches _start or the thread's entry */
    enum activity activity;
    uint64_t samples; /* on the CPU, so 0 in a stack that waited */
    struct waited waited;
    size_t depth;
    const struct location *const *locations; /* innermost first, so the kernel's come first */
};

struct stacks;

struct stacks *stacks__new(void);
void stacks__free(struct stacks *stacks);
/* Forgets the samples. Threads and locations stay valid. */
void stacks__clear(struct stacks *stacks);

/* Counts one sample. It copies what it keeps. `path` is innermost first. */
void stacks__add(struct stacks *stacks, const struct sampled_thread *thread, unsigned cpu,
                 bool whole, const struct location *path, size_t depth);
/* The same for time off the CPU, which belongs to no CPU and is never among the recent samples. */
void stacks__add_wait(struct stacks *stacks, const struct sampled_thread *thread,
                      enum activity activity, struct waited waited, bool whole,
                      const struct location *path, size_t depth);

/* `stack` and its array last for the visit; the thread and the locations, as long as `stacks`. */
void stacks__each(const struct stacks *stacks,
                  void (*visit)(const struct sampled_stack *stack, void *context), void *context);
/* The same, with only the samples that came since its last call. */
void stacks__each_recent(struct stacks *stacks,
                         void (*visit)(const struct sampled_stack *stack, void *context),
                         void *context);
