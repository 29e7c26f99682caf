/* How ELF files name the CPU that aeprof is built for. */
#pragma once

#include "arch/x86_64/elf.h"
