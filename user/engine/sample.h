/* One timer sample or one wait, before it is unwound. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "arch/registers.h"
#include "model/wait.h"

struct sample {
    uint64_t time_ns;
    pid_t pid, tid; /* in aeprof's PID namespace */
    unsigned cpu;
    uint64_t cgroup_id; /* or 0 */
    const char *cgroup; /* its path, at one address until the sampler is reset; or NULL */
    bool uncounted;     /* taken before its process's operations were counted */
    enum activity activity;
    struct waited waited; /* unless it was running */
    struct registers user;
    bool in_system_call; /* in the kernel because it asked, not because of a trap or interrupt */
    bool in_uprobe;      /* the kernel stack is in uprobe code, or a probe is being stepped */
    const uint64_t *kernel_stack; /* innermost first */
    size_t kernel_depth;
    const uint8_t *stack; /* the user stack, from `stack_address` up */
    uint64_t stack_address;
    size_t stack_size;
    bool stack_ends_at_hole; /* the copy stopped at a page that was not present */
    bool stack_limited;      /* no more of it could be copied */
};

enum sample_verdict {
    SAMPLE_KEEP,
    SAMPLE_OVERHEAD,  /* time spent in a probe or a counter, not in the program */
    SAMPLE_DISTURBED, /* taken while a burst of probes changed the program */
    SAMPLE_HELD,      /* a wait for aeprof to set up */
};
