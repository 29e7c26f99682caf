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
    struct value pushed_at[REGISTER_COUNT];
    bool after_call;
    bool realigned;          /* has taken the stack pointer back from a third register */
    struct value doubted_sp; /* at a call that is followed by what could be another function */
    bool binding;            /* has just pushed a word of the GOT, as the head of a PLT does */
    uint32_t pushed;         /* registers pushed on the way: popping them restores nothing new */
};

struct simulation {
    ZydisDecoder decoder;
    const struct frame_question *question;
    bool from_entry; /* to the place, and not from the place to a return */
    bool no_frame_pointer;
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
    path->realigned |=
        target == &path->sp && mnemonic == ZYDIS_MNEMONIC_LEA && !tracked(path, source->mem.base);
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

static void push(struct path *path, unsigned reg)
{
    path->sp.offset -= STACK_SLOT;
    if (reg != UNKNOWN && !(path->pushed & 1U << reg))
        path->pushed_at[reg] = path->sp;
    path->pushed |= 1U << reg;
}

/* After a call that never returns come padding and the next function. */
static void watch_calls(struct path *path, const ZydisDecodedInstruction *info)
{
    ZydisMnemonic mnemonic = info->mnemonic;

    if (path->after_call && (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
                             mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_SUB))
        path->doubted_sp = path->sp;
    path->after_call = mnemonic == ZYDIS_MNEMONIC_CALL;
}

static void execute(struct path *path, const ZydisDecodedInstruction *info,
                    const ZydisDecodedOperand *operands)
{
    path->binding = info->mnemonic == ZYDIS_MNEMONIC_PUSH &&
                    operands->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                    operands->mem.base == ZYDIS_REGISTER_RIP;
    if (info->mnemonic == ZYDIS_MNEMONIC_PUSH) {
        push(path, callee_saved(operands));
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

/* The path began at the entry, where the return address was on top of the stack. */
static bool arrive(struct simulation *simulation, const struct path *path, struct frame_layout *out)
{
    bool by_frame_pointer = path->fp.base == X86_RSP && path->pushed_at[X86_RBP].base == X86_RSP &&
                            path->fp.offset == path->pushed_at[X86_RBP].offset;
    const struct value *base = by_frame_pointer ? &path->fp : &path->sp;

    simulation->no_frame_pointer = !by_frame_pointer;
    *out = (struct frame_layout){.base = by_frame_pointer ? X86_RBP : X86_RSP,
                                 .offset = STACK_SLOT - base->offset};
    out->saved_at[X86_RIP] = -STACK_SLOT;
    for (unsigned reg = 0; reg < X86_RIP; reg++)
        if (path->pushed_at[reg].base == X86_RSP)
            out->saved_at[reg] = path->pushed_at[reg].offset - STACK_SLOT;
    return base->base == X86_RSP && out->offset >= STACK_SLOT;
}

static bool finish(struct simulation *simulation, const struct path *path, struct frame_layout *out)
{
    /* The loader's resolver also takes off the two words that the PLT pushed for it. */
    int slots = path->binding ? 3 : 1;

    /* With a realigned stack, a frame pointer finds the caller but not its stack pointer. */
    simulation->no_frame_pointer |= path->realigned && path->sp.base == UNKNOWN;
    /* A caller has a frame to take down, so this is the return of the function after it. */
    if (path->doubted_sp.base == path->sp.base && path->doubted_sp.offset == path->sp.offset)
        return false;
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

static bool ends_path(const ZydisDecodedInstruction *info)
{
    return info->mnemonic == ZYDIS_MNEMONIC_HLT || info->mnemonic == ZYDIS_MNEMONIC_UD2 ||
           info->mnemonic == ZYDIS_MNEMONIC_INT3;
}

static bool follow(struct simulation *simulation, struct path path, struct frame_layout *out)
{
    const struct frame_question *question = simulation->question;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction info;

    while (simulation->steps++ < MAX_STEPS) {
        bool conditional;

        if (simulation->from_entry && path.at == question->at)
            return arrive(simulation, &path, out);
        if (path.at >= question->size || (path.after_call && path.at == question->end) ||
            (simulation->from_entry && (path.at < question->start || path.at >= question->end)) ||
            !decode(&simulation->decoder, question->code + path.at, question->size - path.at, &info,
                    operands) ||
            ends_path(&info))
            return false;
        conditional = info.meta.category == ZYDIS_CATEGORY_COND_BR;
        path.at += info.length;
        watch_calls(&path, &info);
        if (leaves(&info, operands))
            return !simulation->from_entry && finish(simulation, &path, out);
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

static bool simulate(const struct frame_question *question, bool from_entry,
                     struct frame_layout *out, bool *no_frame_pointer)
{
    struct simulation simulation = {.question = question, .from_entry = from_entry};
    struct path path = {.at = from_entry ? question->start : question->at,
                        .sp = {X86_RSP, 0},
                        .fp = {X86_RBP, 0},
                        .after_call = !from_entry && !question->executing,
                        .doubted_sp = {UNKNOWN, 0}};
    bool found;

    /* The push may be the instruction that has just run: ff 35 and a 4-byte offset. */
    path.binding = path.at >= 6 && memcmp(question->code + path.at - 6, "\xff\x35", 2) == 0;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        path.popped_from[reg].base = path.pushed_at[reg].base = UNKNOWN;
    ZydisDecoderInit(&simulation.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    found = follow(&simulation, path, out);
    *no_frame_pointer |= simulation.no_frame_pointer;
    return found;
}

bool frame__simulate(const struct frame_question *question, struct frame_layout *out,
                     bool *no_frame_pointer)
{
    *no_frame_pointer = false;
    return (question->starts_with_entry && simulate(question, true, out, no_frame_pointer)) ||
           simulate(question, false, out, no_frame_pointer);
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
