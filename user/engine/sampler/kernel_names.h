/* The names of the kernel's functions. */
#pragma once

#include <stdint.h>

struct kernel_names;

struct kernel_names *kernel_names__new(void);
void kernel_names__free(struct kernel_names *names);

/* Says that the name of `address` will be wanted, when its code may have been unloaded. */
void kernel_names__expect(struct kernel_names *names, uint64_t address);
/* Does a part of any slow work that the expected names need. */
void kernel_names__work_ahead(struct kernel_names *names);
/* The function that holds `address`, or NULL. The name lives as long as `names`. */
const char *kernel_names__at(struct kernel_names *names, uint64_t address);
