/* What x86-64 code tells about its stack frame where no unwind table does. */
#include "arch/frames.h"

#include <Zydis/Zydis.h>
#include <string.h>

/* Instructions followed for one answer, over all paths. */
#define MAX_STEPS 512
#define MAX_BRANCHES 32
#define UNKNOWN REGISTER_COUNT

const struct frame_layout frame_pointer_layout = {
    .base = X86_RBP,
    .offset = 2 * STACK_SLOT,
    .saved_at = {[X86_RIP] = -STACK_SLOT, [X86_RBP] = -2 * STACK_SLOT},
};

/* A register's value where the simulation began, plus a constant. */
struct value {
    unsigned base;
    int64_t offset;
};

struct path {
    size_t at;
    struct value sp, fp;
    struct value popped_from[REGISTER_COUNT];
    bool binding;    /* has just pushed a word of the GOT, as the head of a PLT does */
    uint32_t pushed; /* registers pushed on the way: popping them restores nothing new */
};

struct simulation {
    ZydisDecoder decoder;
    const uint8_t *code;
    size_t size;
    unsigned steps, branch_count;
    size_t branches[MAX_BRANCHES]; /* those met so far, so that loops end */
};

static bool decode(const ZydisDecoder *decoder, const uint8_t *code, size_t size,
                   ZydisDecodedInstruction *info, ZydisDecodedOperand *operands)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(decoder, code, size, info, operands));
}

static unsigned callee_saved(const ZydisDecodedOperand *operand)
{
    ZydisRegister reg = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? operand->reg.value : 0;

    if (reg >= ZYDIS_REGISTER_R12 && reg <= ZYDIS_REGISTER_R15)
        return X86_R12 + (reg - ZYDIS_REGISTER_R12);
    return reg == ZYDIS_REGISTER_RBX ? X86_RBX : reg == ZYDIS_REGISTER_RBP ? X86_RBP : UNKNOWN;
}

static struct value *tracked(struct path *path, ZydisRegister reg)
{
    return reg == ZYDIS_REGISTER_RSP ? &path->sp : reg == ZYDIS_REGISTER_RBP ? &path->fp : NULL;
}

static struct value value_plus(const struct value *value, int64_t offset)
{
    return value ? (struct value){value->base, value->offset + offset} : (struct value){UNKNOWN, 0};
}

static void pop(struct path *path, unsigned reg)
{
    if (reg != UNKNOWN && !(path->pushed & 1U << reg))
        path->popped_from[reg] = path->sp;
    if (reg == X86_RBP)
        path->fp.base = UNKNOWN;
    path->sp.offset += STACK_SLOT;
}

static void assign(struct path *path, ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
    const ZydisDecodedOperand *source = &operands[1];
    struct value *target = tracked(path, operands[0].reg.value);
    bool constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

    if (!target)
        return;
    if (mnemonic == ZYDIS_MNEMONIC_ADD && constant)
        target->offset += source->imm.value.s;
    else if (mnemonic == ZYDIS_MNEMONIC_SUB && constant)
        target->offset -= source->imm.value.s;
    else if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_REGISTER)
        *target = value_plus(tracked(path, source->reg.value), 0);
    else if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.index == ZYDIS_REGISTER_NONE)
        *target = value_plus(tracked(path, source->mem.base), source->mem.disp.value);
    else
        target->base = UNKNOWN;
}

static void execute(struct path *path, const ZydisDecodedInstruction *info,
                    const ZydisDecodedOperand *operands)
{
    path->binding = info->mnemonic == ZYDIS_MNEMONIC_PUSH &&
                    operands->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                    operands->mem.base == ZYDIS_REGISTER_RIP;
    if (info->mnemonic == ZYDIS_MNEMONIC_PUSH) {
        path->pushed |= 1U << callee_saved(operands);
        path->sp.offset -= STACK_SLOT;
    } else if (info->mnemonic == ZYDIS_MNEMONIC_POP) {
        pop(path, callee_saved(operands));
    } else if (info->mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        path->sp = path->fp;
        pop(path, X86_RBP);
    } else if (info->operand_count_visible && operands->type == ZYDIS_OPERAND_TYPE_REGISTER &&
               (operands->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
        assign(path, info->mnemonic, operands);
    }
}

static bool finish(const struct path *path, struct frame_layout *out)
{
    /* The loader's resolver also takes off the two words that the PLT pushed for it. */
    int slots = path->binding ? 3 : 1;

    *out = (struct frame_layout){.base = path->sp.base,
                                 .offset = path->sp.offset + slots * STACK_SLOT};
    out->saved_at[X86_RIP] = -STACK_SLOT;
    for (unsigned reg = 0; reg < X86_RIP; reg++)
        if (path->popped_from[reg].base == out->base)
            out->saved_at[reg] = path->popped_from[reg].offset - out->offset;
    return out->base != UNKNOWN && out->offset >= STACK_SLOT;
}

/*
 * A jump through a fixed slot or a register is a tail call, unless it is a switch: the unwinder
 * catches that, because no return address is on top of the stack then.
 */
static bool leaves(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands)
{
    return info->mnemonic == ZYDIS_MNEMONIC_RET ||
           (info->mnemonic == ZYDIS_MNEMONIC_JMP && operands->type != ZYDIS_OPERAND_TYPE_IMMEDIATE);
}

static bool is_new_branch(struct simulation *simulation, size_t at)
{
    for (unsigned i = 0; i < simulation->branch_count; i++)
        if (simulation->branches[i] == at)
            return false;
    if (simulation->branch_count == MAX_BRANCHES)
        return false;
    simulation->branches[simulation->branch_count++] = at;
    return true;
}

static bool follow(struct simulation *simulation, struct path path, struct frame_layout *out)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction info;

    while (path.at < simulation->size && simulation->steps++ < MAX_STEPS &&
           decode(&simulation->decoder, simulation->code + path.at, simulation->size - path.at,
                  &info, operands)) {
        bool conditional = info.meta.category == ZYDIS_CATEGORY_COND_BR;

        path.at += info.length;
        if (leaves(&info, operands))
            return finish(&path, out);
        if (info.mnemonic == ZYDIS_MNEMONIC_HLT || info.mnemonic == ZYDIS_MNEMONIC_UD2 ||
            info.mnemonic == ZYDIS_MNEMONIC_INT3)
            return false;
        if (!conditional && info.mnemonic != ZYDIS_MNEMONIC_JMP) {
            execute(&path, &info, operands);
            continue;
        }
        if (!is_new_branch(simulation, path.at))
            return false;
        if (conditional && follow(simulation, path, out))
            return true;
        path.at += info.raw.imm[0].value.s;
    }
    return false;
}

bool frame__simulate_return(const uint8_t *code, size_t size, size_t at, struct frame_layout *out)
{
    struct simulation simulation = {.code = code, .size = size};
    struct path path = {.at = at, .sp = {X86_RSP, 0}, .fp = {X86_RBP, 0}};

    /* The push may be the instruction that has just run: ff 35 and a 4-byte offset. */
    path.binding = at >= 6 && memcmp(code + at - 6, "\xff\x35", 2) == 0;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        path.popped_from[reg].base = UNKNOWN;
    ZydisDecoderInit(&simulation.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return follow(&simulation, path, out);
}

bool frame__follows_call(const uint8_t *address, size_t size)
{
    /* Without its prefixes a call is still one, and at most this long. */
    const size_t longest = 7;
    ZydisDecodedInstruction info;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t length = 2; length <= longest && length <= size; length++) {
        const uint8_t *start = address - length;

        if ((*start == 0xe8 || *start == 0xff) &&
            ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, start, length, &info)) &&
            info.mnemonic == ZYDIS_MNEMONIC_CALL && info.length == length)
            return true;
    }
    return false;
}

static bool starts_with(const uint8_t *code, size_t size, const char *bytes)
{
    return size >= strlen(bytes) && memcmp(code, bytes, strlen(bytes)) == 0;
}

/* glibc's __start_context begins with `mov %rbx,%rsp`, which no called function could. */
bool frame__is_coroutine_root(const uint8_t *code, size_t size)
{
    return starts_with(code, size, "\x48\x89\xdc") ||
           starts_with(code, size, "\xf3\x0f\x1e\xfa\x48\x89\xdc");
}

bool frame__is_system_call(const uint8_t *code, size_t size)
{
    return starts_with(code, size, "\x0f\x05");
}
