/* The ways into the kernel that uprobes take. */
#pragma once

#include <stdbool.h>

/* Whether a kernel stack whose outermost function is `entry` is handling a probe. */
bool arch__is_probe_trap(const char *entry);

/* Empty functions, to measure probes on. The kernel emulates the first instruction of one. */
void arch__emulated_target(void);
void arch__stepped_target(void);
