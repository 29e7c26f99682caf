/* Translates perf's x86-64 registers to DWARF's. */
#include "arch/perf_registers.h"

#include <asm/perf_regs.h>

/* In the order of perf's numbers, which is the order in a sample. */
static const struct {
    uint8_t perf, dwarf;
} numbers[REGISTER_COUNT] = {
    {PERF_REG_X86_AX, X86_RAX},  {PERF_REG_X86_BX, X86_RBX},  {PERF_REG_X86_CX, X86_RCX},
    {PERF_REG_X86_DX, X86_RDX},  {PERF_REG_X86_SI, X86_RSI},  {PERF_REG_X86_DI, X86_RDI},
    {PERF_REG_X86_BP, X86_RBP},  {PERF_REG_X86_SP, X86_RSP},  {PERF_REG_X86_IP, X86_RIP},
    {PERF_REG_X86_R8, X86_R8},   {PERF_REG_X86_R9, X86_R9},   {PERF_REG_X86_R10, X86_R10},
    {PERF_REG_X86_R11, X86_R11}, {PERF_REG_X86_R12, X86_R12}, {PERF_REG_X86_R13, X86_R13},
    {PERF_REG_X86_R14, X86_R14}, {PERF_REG_X86_R15, X86_R15},
};

uint64_t arch__perf_register_mask(void)
{
    uint64_t mask = 0;

    for (int i = 0; i < REGISTER_COUNT; i++)
        mask |= 1ULL << numbers[i].perf;
    return mask;
}

const uint64_t *arch__from_perf_registers(const uint64_t *words, struct registers *registers)
{
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers->value[numbers[i].dwarf] = words[i];
    return words + REGISTER_COUNT;
}
