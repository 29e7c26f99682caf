/* The registers of a thread, by their DWARF numbers. */
#pragma once

#include <stdint.h>

#include "arch/x86_64/registers.h"

struct registers {
    uint64_t value[REGISTER_COUNT];
};

/* The rate of the cycle counter (the TSC), measured once against the monotonic clock. */
double arch__cycles_per_ns(void);
