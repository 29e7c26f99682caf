/* What became of the samples. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sample_counts {
    uint64_t kept;        /* these are in the stacks */
    uint64_t cut;         /* of those kept: the stack was too deep to copy whole */
    uint64_t broken;      /* of those kept: unwinding stopped short for another reason */
    uint64_t folded;      /* of those kept: too many stacks differed, so it lost its inner frames */
    uint64_t lost;        /* dropped because a buffer was full */
    uint64_t overhead;    /* left out: in a probe or a counter */
    uint64_t disturbed;   /* left out: taken during a burst of probes */
    uint64_t lost_events; /* mapping and process events dropped because a buffer was full */

    bool has_waits;        /* time off the CPU was measured */
    uint64_t lost_waits;   /* dropped because a buffer was full */
    double wait_weight_ns; /* what a sampled wait typically stands for, or 0 if all were kept */

    bool user_mode_only; /* time in the kernel went unsampled */
    bool has_lock_waits; /* futex waits on locks were measured */
    uint64_t lost_lock_waits;
    uint64_t lock_cycle_ns; /* 0 if they were watched throughout, or else once in at most this */
};
