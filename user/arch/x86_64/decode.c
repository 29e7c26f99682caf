/* Describes x86-64 instructions in the terms of arch/instruction.h, with Zydis. */
#include <Zydis/Zydis.h>
#include <string.h>

#include "arch/instruction.h"
#include "arch/registers.h"

#define BIT(reg) (1U << (reg))
#define ALL_REGISTERS (BIT(X86_RIP) - 1)
#define CALLER_SAVED                                                                               \
    (BIT(X86_RAX) | BIT(X86_RDX) | BIT(X86_RCX) | BIT(X86_RSI) | BIT(X86_RDI) | BIT(X86_R8) |      \
     BIT(X86_R9) | BIT(X86_R10) | BIT(X86_R11))
#define STATUS_FLAGS                                                                               \
    (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF |                   \
     ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)
#define REPEATED (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)

struct decoded {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The set that holds the general register of which `reg` is a part; empty for any other. */
static uint32_t register_set(ZydisRegister reg)
{
    static const uint8_t first_eight[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX,
                                          X86_RSP, X86_RBP, X86_RSI, X86_RDI};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return 0;
    unsigned number = whole - ZYDIS_REGISTER_RAX;
    return BIT(number < sizeof(first_eight) ? first_eight[number] : number);
}

static void add_register(struct instruction *out, const struct decoded *in,
                         const ZydisDecodedOperand *operand)
{
    uint32_t set = register_set(operand->reg.value);
    /* These leave their destination alone when the source is zero. */
    bool scans = in->info.mnemonic == ZYDIS_MNEMONIC_BSF || in->info.mnemonic == ZYDIS_MNEMONIC_BSR;

    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
        out->reads |= set;
    if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return;
    out->writes |= set;
    if ((operand->actions & ZYDIS_OPERAND_ACTION_WRITE) && !scans &&
        ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) >= 32)
        out->kills |= set;
    else
        out->reads |= set;
}

static void add_memory(struct instruction *out, const struct decoded *in,
                       const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    bool indexed = memory->index != ZYDIS_REGISTER_NONE;
    bool per_thread = memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS;
    bool on_stack = memory->base == ZYDIS_REGISTER_RSP && !indexed;

    out->reads |= register_set(memory->base) | register_set(memory->index);
    if (memory->base == ZYDIS_REGISTER_RIP)
        out->reference = out->address + out->length + memory->disp.value;
    else if (memory->base == ZYDIS_REGISTER_NONE && !indexed && !per_thread)
        out->reference = memory->disp.value;
    else if (!per_thread && !out->constant && memory->disp.value > 0)
        out->constant = memory->disp.value;
    if (memory->base == ZYDIS_REGISTER_EIP)
        out->traits |= TRAIT_PINNED;

    if ((operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) && !on_stack)
        out->traits |= TRAIT_LOADS;
    if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return;
    unsigned bytes = operand->size / 8;
    out->stored =
        (in->info.attributes & REPEATED) || bytes > STORED_UNKNOWN ? STORED_UNKNOWN : bytes;
    if (!on_stack)
        out->traits |= TRAIT_STORES;
    if (memory->base == ZYDIS_REGISTER_RBP && !indexed && !per_thread)
        out->traits |= TRAIT_FRAME_BASED;
    if (in->info.mnemonic == ZYDIS_MNEMONIC_XCHG)
        out->traits |= TRAIT_LOCKED;
}

static void add_operands(struct instruction *out, const struct decoded *in)
{
    const ZydisDecodedOperand *operands = in->operands;

    for (unsigned i = 0; i < in->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            add_register(out, in, operand);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_memory(out, in, operand);
        else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)
            out->target = out->address + out->length + operand->imm.value.s;
        else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            out->constant = operand->imm.value.u;
    }
    /* `xor %eax,%eax` does not depend on the old value. */
    if ((in->info.mnemonic == ZYDIS_MNEMONIC_XOR || in->info.mnemonic == ZYDIS_MNEMONIC_SUB) &&
        out->kills && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[0].reg.value == operands[1].reg.value)
        out->reads = 0;
}

/* A shift or a repeated comparison leaves the flags alone when its count is zero. */
static bool may_keep_flags(const struct decoded *in)
{
    ZydisInstructionCategory category = in->info.meta.category;

    if (category != ZYDIS_CATEGORY_SHIFT && category != ZYDIS_CATEGORY_ROTATE)
        return in->info.attributes & REPEATED;
    const ZydisDecodedOperand *count = &in->operands[1];
    return count->type != ZYDIS_OPERAND_TYPE_IMMEDIATE || count->imm.value.u % 32 == 0;
}

static void add_flags(struct instruction *out, const struct decoded *in)
{
    const ZydisAccessedFlags *flags = in->info.cpu_flags;

    if (!flags)
        return;
    uint32_t changed =
        (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & STATUS_FLAGS;
    if (flags->tested & STATUS_FLAGS)
        out->reads |= REGISTER_SET_FLAGS;
    if (changed)
        out->writes |= REGISTER_SET_FLAGS;
    if (changed == STATUS_FLAGS && !may_keep_flags(in))
        out->kills |= REGISTER_SET_FLAGS;
}

static bool is_jcc(const ZydisDecodedInstruction *info)
{
    return (info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (info->opcode & 0xf0) == 0x70) ||
           (info->opcode_map == ZYDIS_OPCODE_MAP_0F && (info->opcode & 0xf0) == 0x80);
}

/* Code that is out of sight may read any register: compilers bend the ABI for local functions. */
static void add_flow(struct instruction *out, const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        out->flow = out->target ? FLOW_BRANCH : FLOW_NEXT;
        if (is_jcc(info))
            out->condition = info->opcode & 0xf;
        else
            out->traits |= TRAIT_PINNED; /* jrcxz, loop, xbegin, xend */
        break;
    case ZYDIS_CATEGORY_UNCOND_BR:
        out->flow = info->mnemonic == ZYDIS_MNEMONIC_JMP ? FLOW_JUMP : FLOW_NEXT;
        if (!out->target)
            out->reads |= ALL_REGISTERS | REGISTER_SET_FLAGS;
        break;
    case ZYDIS_CATEGORY_CALL:
        out->flow = FLOW_CALL;
        out->reads |= ALL_REGISTERS;
        out->writes |= CALLER_SAVED | REGISTER_SET_FLAGS;
        out->kills = REGISTER_SET_FLAGS;
        break;
    case ZYDIS_CATEGORY_RET:
        out->flow = FLOW_RETURN;
        out->reads |= ALL_REGISTERS;
        break;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        out->reads |= ALL_REGISTERS | REGISTER_SET_FLAGS;
        out->writes |= BIT(X86_RAX);
        out->kills = 0;
        out->traits |= TRAIT_PINNED;
        break;
    default:
        break;
    }
    if (info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        (info->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED))
        out->traits |= TRAIT_PINNED;
}

static void add_special(struct instruction *out, const ZydisDecodedInstruction *info)
{
    if (info->attributes & ZYDIS_ATTRIB_HAS_LOCK)
        out->traits |= TRAIT_LOCKED;
    /* Some kernels take the opcode of a vector instruction for that of a jump, and emulate it. */
    if ((info->attributes & REPEATED) || info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        out->traits |= TRAIT_UNPROBEABLE;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_MFENCE:
    case ZYDIS_MNEMONIC_LFENCE:
    case ZYDIS_MNEMONIC_SFENCE:
        out->traits |= TRAIT_LOCKED;
        break;
    case ZYDIS_MNEMONIC_PAUSE:
        out->traits |= TRAIT_PAUSE;
        break;
    case ZYDIS_MNEMONIC_INT3:
        out->traits |= TRAIT_PADDING;
        /* fall through */
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        out->flow = FLOW_STOP;
        /* fall through */
    case ZYDIS_MNEMONIC_ENDBR32:
    case ZYDIS_MNEMONIC_ENDBR64:
    case ZYDIS_MNEMONIC_XABORT:
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_PUSHFQ:
        out->traits |= TRAIT_PINNED;
        break;
    default:
        break;
    }
}

/*
 * What branch_setup_xol_ops() and push_setup_xol_ops() in the kernel's arch/x86/kernel/uprobes.c
 * accept on every supported version. Long nops are emulated only by recent ones.
 */
static bool is_emulated(const ZydisDecodedInstruction *info, const uint8_t *code)
{
    bool one_byte_opcode = info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    uint8_t opcode = info->opcode;

    if (info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return false;
    if (one_byte_opcode && (opcode & 0xf8) == 0x50)
        return info->length == 1 || (info->length == 2 && code[0] == 0x41);
    if (one_byte_opcode && opcode == 0x90)
        return info->mnemonic == ZYDIS_MNEMONIC_NOP && info->length == 1;
    if (info->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE)
        return false;
    return is_jcc(info) ||
           (one_byte_opcode && (opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb));
}

bool instruction__decode(struct instruction *out, const uint8_t *code, size_t size,
                         uint64_t address)
{
    ZydisDecoder decoder;
    struct decoded in;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &in.info, in.operands)))
        return false;

    *out = (struct instruction){.address = address, .length = in.info.length};
    if (is_emulated(&in.info, code))
        out->traits |= TRAIT_EMULATED;
    if (in.info.mnemonic == ZYDIS_MNEMONIC_NOP) {
        out->traits |= TRAIT_PADDING;
        return true;
    }
    add_operands(out, &in);
    add_flags(out, &in);
    add_flow(out, &in.info);
    add_special(out, &in.info);
    return true;
}

bool instruction__find_jump(const uint8_t *code, size_t size, bool short_too, size_t *offset,
                            int64_t *distance)
{
    for (size_t at = *offset; at + 2 <= size; at++) {
        size_t opcode = code[at] == 0xe9 ? 1 : code[at] == 0x0f && code[at + 1] >> 4 == 8 ? 2 : 0;
        int32_t far;

        if (opcode && at + opcode + sizeof(far) <= size) {
            memcpy(&far, code + at + opcode, sizeof(far));
            *distance = (int64_t)(opcode + sizeof(far)) + far;
        } else if (short_too && (code[at] == 0xeb || code[at] >> 4 == 7)) {
            *distance = 2 + (int8_t)code[at + 1];
        } else {
            continue;
        }
        *offset = at;
        return true;
    }
    return false;
}
