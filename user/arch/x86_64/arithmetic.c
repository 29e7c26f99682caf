/* The counting instructions of x86-64. */
#include "arch/arithmetic.h"

#include <Zydis/Zydis.h>
#include <stdbool.h>

#include "arch/registers.h"

/* With steps no larger, a 32-bit counter does not wrap in 16 million turns of a loop. */
#define MAX_STEP 256

static bool is_step(int64_t value)
{
    return value > 0 && value <= MAX_STEP;
}

/* A write to a narrower register keeps the old upper bits. */
static bool is_wide(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    return class == ZYDIS_REGCLASS_GPR32 || class == ZYDIS_REGCLASS_GPR64;
}

static enum arithmetic of_move(const ZydisDecodedOperand *source)
{
    if (source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return is_wide(source) ? ARITHMETIC_COPY : ARITHMETIC_OTHER;
    if (source->imm.value.s == 0)
        return ARITHMETIC_ZERO;
    return is_step(source->imm.value.s) ? ARITHMETIC_POSITIVE : ARITHMETIC_OTHER;
}

static bool decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *info,
                   ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, info, operands)) &&
           info->operand_count;
}

unsigned arithmetic__repeated_copy(const uint8_t *code, size_t size, uint32_t *counter)
{
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    *counter = 1U << X86_RCX;
    if (!decode(code, size, &info, operands) || !(info.attributes & ZYDIS_ATTRIB_HAS_REP) ||
        operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY ||
        operands[1].type != ZYDIS_OPERAND_TYPE_MEMORY)
        return 0;
    return operands[0].size / 8;
}

enum arithmetic arithmetic__of(const uint8_t *code, size_t size)
{
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedOperand *source = &operands[1];
    int64_t step = 0;

    if (!decode(code, size, &info, operands) || !is_wide(&operands[0]))
        return ARITHMETIC_OTHER;
    switch (info.mnemonic) {
    case ZYDIS_MNEMONIC_XOR:
        if (is_wide(source) && source->reg.value == operands[0].reg.value)
            return ARITHMETIC_ZERO;
        break;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
        return of_move(source);
    case ZYDIS_MNEMONIC_INC:
        step = 1;
        break;
    case ZYDIS_MNEMONIC_ADD:
        if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            step = source->imm.value.s;
        break;
    case ZYDIS_MNEMONIC_LEA:
        if (source->mem.index == ZYDIS_REGISTER_NONE)
            step = source->mem.disp.value;
        break;
    default:
        break;
    }
    return is_step(step) ? ARITHMETIC_INCREASE : ARITHMETIC_OTHER;
}
