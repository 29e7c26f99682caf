/* The ways into the kernel that uprobes take, and where its code lies. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a kernel stack whose outermost function is `entry` is handling a probe. */
bool arch__is_probe_trap(const char *entry);

/* Empty functions, to measure probes on. The kernel emulates the first instruction of one. */
void arch__emulated_target(void);
void arch__stepped_target(void);

/* True for the code of modules and BPF programs. False only inside the kernel's image. */
bool arch__may_be_unloaded(uint64_t kernel_address);
/* The name to show, given the alias that the kernel prefers. */
const char *arch__plain_kernel_name(const char *name);
