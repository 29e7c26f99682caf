/* The ways into the kernel that uprobes take on x86-64, and where its code lies. */
#include "arch/traps.h"

#include <string.h>

/* A probe is hit by a breakpoint trap, and its single step ends in a debug trap. */
bool arch__is_probe_trap(const char *entry)
{
    return strcmp(entry, "asm_exc_int3") == 0 || strcmp(entry, "asm_exc_debug") == 0;
}

/* MODULES_VADDR, as low as it goes. */
bool arch__may_be_unloaded(uint64_t kernel_address)
{
    return kernel_address >= 0xffffffffa0000000;
}

/* A system call without arguments has one function for 32-bit and 64-bit programs. */
const char *arch__plain_kernel_name(const char *name)
{
    return strncmp(name, "__ia32_sys_", strlen("__ia32_sys_")) ? name : name + strlen("__ia32_");
}
