/* What the probes on asks and panics keep for user space. */
#pragma once

#include "probe_types.h"

#define MAX_TYPES 256
#define MAX_STEPS 4096
#define MAX_OPEN_ASKS 4096
#define MAX_ASKERS 1024

#define UNKNOWN_TYPE 0

/* An address in a process or a thread. */
struct place_key {
    __u64 address, task;
};

struct type_account {
    __u64 asks, timeouts, empty, panics;
    __u64 timed_out_ns, longest_ns;
    struct timer timer;
};

struct open_ask {
    __u64 start_ns, timeout_ns;
    __u32 type, group;
};

/* One call of the ask function in the code. */
struct asker {
    __u64 timeouts; /* of asks whose start was not seen */
    __u64 timeout_ns;
    __u32 type; /* of all its targets that were seen, if they had only one */
    __u32 seen;
};
