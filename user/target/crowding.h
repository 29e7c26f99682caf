/* How much of the machine other work took while a command ran. */
#pragma once

#include <stdint.h>

struct crowding {
    double busy_ns, all_ns; /* of all CPUs */
    double own_ns;          /* aeprof's */
};

struct crowding crowding__now(void);
/* From 0 to 1, as exact as the kernel's clock ticks. `command_ns` is the command's CPU time. */
double crowding__share(const struct crowding *start, const struct crowding *end,
                       uint64_t command_ns);
