/* The samples so far, aggregated by thread, CPU and call path. Nothing here has a name yet. */
#pragma once

#include <sys/types.h>

#include "binary/binary.h"
#include "engine/sampler/ticks.h"
#include "model/profile.h"
#include "model/pruning.h"
#include "model/wait.h"

enum location_kind {
    LOCATION_EXECUTING, /* the address is the next instruction's: a leaf or a signal's victim */
    LOCATION_CALLING,   /* the address is a return address */
    LOCATION_KERNEL,
    LOCATION_NAMED,     /* its code is no longer at hand, and only its frame is left */
    LOCATION_GENERATED, /* code that has no file; the address is its number in jit_maps.h */
};

/* Interned: equal locations have the same address in memory. */
struct location {
    struct binary *binary; /* NULL in the kernel and in code that has no file */
    uint64_t address;      /* in the binary, or else in memory */
    enum location_kind kind;
};

/* Of LOCATION_NAMED, which stacks__name makes. */
static inline const struct frame *location__frame(const struct location *location)
{
    return (const struct frame *)(uintptr_t)location->address;
}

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
    const GArray *ticks; /* when its samples were taken, if there is a timeline; or NULL */
    size_t depth;
    const struct location *const *locations; /* innermost first, so the kernel's come first */
};

struct stacks;

struct stacks *stacks__new(void);
void stacks__free(struct stacks *stacks);
/* Forgets the samples. Threads and locations stay valid until the next rewrite. */
void stacks__clear(struct stacks *stacks);

/* From now on, notes when each sample was taken. The tick doubles to keep the timeline small. */
void stacks__keep_timeline(struct stacks *stacks);
/* The time at which tick 0 begins. Earlier samples go into it, as all do until this is called. */
void stacks__set_origin(struct stacks *stacks, uint64_t origin_ns);
/* The time of the samples that are added next. */
void stacks__set_time(struct stacks *stacks, uint64_t time_ns);
/* 0 without a timeline. */
uint64_t stacks__tick_ns(const struct stacks *stacks);

/* Counts one sample. It copies what it keeps. `path` is innermost first. */
void stacks__add(struct stacks *stacks, const struct sampled_thread *thread, unsigned cpu,
                 bool whole, const struct location *path, size_t depth);
/* The same for time off the CPU, which belongs to no CPU and is never among the recent samples. */
void stacks__add_wait(struct stacks *stacks, const struct sampled_thread *thread,
                      enum activity activity, struct waited waited, bool whole,
                      const struct location *path, size_t depth);

/* `stack` and its array last for the visit; the thread and the locations, until a rewrite. */
void stacks__each(const struct stacks *stacks,
                  void (*visit)(const struct sampled_stack *stack, void *context), void *context);
/* The same, with only the samples that came since its last call. */
void stacks__each_recent(struct stacks *stacks,
                         void (*visit)(const struct sampled_stack *stack, void *context),
                         void *context);

/* Frames that several stacks begin with count once. */
struct stacks_size stacks__size(const struct stacks *stacks);
/* Every location that a stack has. The caller frees the array. */
GPtrArray *stacks__locations(const struct stacks *stacks);
/* A location that stands for a copy of `frame`. It lasts until the next rewrite has ended. */
struct location stacks__name(struct stacks *stacks, const struct frame *frame);

/*
 * Returns false to leave the stack as it is. Otherwise it has changed `thread` or not, and has
 * filled the empty `path` with the new struct location values, innermost first.
 */
typedef bool stack_editor(const struct sampled_stack *stack, struct sampled_thread *thread,
                          GArray *path, void *context);

/* Adds up the stacks that become equal, and frees all that no stack needs any more. */
void stacks__rewrite(struct stacks *stacks, stack_editor *edit, void *context);
/* How many rewrites there have been. Each may free any thread and any location. */
unsigned stacks__rewrites(const struct stacks *stacks);
/* Appends the stack's locations from index `first` on, as struct location. */
void stacks__copy_path(const struct sampled_stack *stack, size_t first, GArray *path);
