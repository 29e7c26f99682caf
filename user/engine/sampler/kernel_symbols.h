/* The kernel's list of its functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kernel_symbols;

/* Reads nothing yet. `path` is /proc/kallsyms, or a file of that form. */
struct kernel_symbols *kernel_symbols__new(const char *path);
void kernel_symbols__free(struct kernel_symbols *symbols);

/* Does a part of the reading that a name for `address` will need. */
void kernel_symbols__read_past(struct kernel_symbols *symbols, uint64_t address, size_t max_lines);
/* The function that holds `address`, or NULL. The name lives as long as `symbols`. */
const char *kernel_symbols__name(struct kernel_symbols *symbols, uint64_t address);
/* Whether that symbol names the padding in front of a function. */
bool kernel_symbols__is_padding(const char *name);
