/* How ELF files name this CPU. */
#pragma once

#include <elf.h>

#define ARCH_NAME "x86-64"
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_ELF_BYTE_ORDER ELFDATA2LSB
