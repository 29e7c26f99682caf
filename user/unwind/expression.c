/*
 * Evaluates the DWARF expressions of unwind tables: those of PLTs, signal frames, realigned stacks
 * and hand-written assembly. None of them branches, so branches are refused and every run ends.
 */
#include <dwarf.h>

#include "binary/cursor.h"
#include "unwind/machine.h"

#define MAX_OPERANDS 32

struct operands {
    uint64_t value[MAX_OPERANDS];
    size_t count;
};

static bool push(struct operands *stack, uint64_t value)
{
    if (stack->count == MAX_OPERANDS)
        return false;
    stack->value[stack->count++] = value;
    return true;
}

static bool pop(struct operands *stack, uint64_t *value)
{
    if (!stack->count)
        return false;
    *value = stack->value[--stack->count];
    return true;
}

static bool pick(struct operands *stack, uint64_t depth)
{
    return depth < stack->count && push(stack, stack->value[stack->count - 1 - depth]);
}

static bool push_register(struct operands *stack, const struct machine *machine, uint64_t reg,
                          uint64_t offset)
{
    uint64_t value;

    return reg < REGISTER_COUNT && machine__get(machine, reg, &value) &&
           push(stack, value + offset);
}

static bool combine(struct operands *stack, uint8_t atom, uint64_t a, uint64_t b)
{
    switch (atom) {
    case DW_OP_plus:
        return push(stack, a + b);
    case DW_OP_minus:
        return push(stack, a - b);
    case DW_OP_mul:
        return push(stack, a * b);
    case DW_OP_and:
        return push(stack, a & b);
    case DW_OP_or:
        return push(stack, a | b);
    case DW_OP_xor:
        return push(stack, a ^ b);
    case DW_OP_shl:
        return push(stack, b < 64 ? a << b : 0);
    case DW_OP_shr:
        return push(stack, b < 64 ? a >> b : 0);
    case DW_OP_eq:
        return push(stack, a == b);
    case DW_OP_ne:
        return push(stack, a != b);
    case DW_OP_ge:
        return push(stack, (int64_t)a >= (int64_t)b);
    case DW_OP_gt:
        return push(stack, (int64_t)a > (int64_t)b);
    case DW_OP_le:
        return push(stack, (int64_t)a <= (int64_t)b);
    case DW_OP_lt:
        return push(stack, (int64_t)a < (int64_t)b);
    case DW_OP_swap:
        return push(stack, b) && push(stack, a);
    default:
        return false;
    }
}

static bool run(struct machine *machine, struct operands *stack, struct cursor *code)
{
    uint8_t atom = cursor__unsigned(code, 1);
    uint64_t a, b;

    switch (atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(stack, atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_const8s: /* each size comes unsigned, then signed */
        a = 1U << (atom - DW_OP_const1u) / 2;
        return push(stack, atom % 2 ? cursor__signed(code, a) : cursor__unsigned(code, a));
    case DW_OP_constu:
    case DW_OP_consts:
        return push(stack, cursor__leb128(code, atom == DW_OP_consts));
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(stack, machine, atom - DW_OP_breg0, cursor__leb128(code, true));
    case DW_OP_bregx:
        a = cursor__leb128(code, false);
        return push_register(stack, machine, a, cursor__leb128(code, true));
    case DW_OP_deref:
        return pop(stack, &a) && machine__load(machine, a, &b) && push(stack, b);
    case DW_OP_plus_uconst:
        return pop(stack, &a) && push(stack, a + cursor__leb128(code, false));
    case DW_OP_neg:
        return pop(stack, &a) && push(stack, -a);
    case DW_OP_not:
        return pop(stack, &a) && push(stack, ~a);
    case DW_OP_drop:
        return pop(stack, &a);
    case DW_OP_dup:
        return pick(stack, 0);
    case DW_OP_over:
        return pick(stack, 1);
    case DW_OP_pick:
        return pick(stack, cursor__unsigned(code, 1));
    case DW_OP_nop:
        return true;
    default:
        return pop(stack, &b) && pop(stack, &a) && combine(stack, atom, a, b);
    }
}

bool machine__evaluate(struct machine *machine, const uint8_t *bytes, size_t size, uint64_t *result)
{
    struct cursor code = {bytes, bytes + size, false};
    struct operands stack;

    /* A register's expression starts with the CFA on the stack; the CFA's own, with nothing. */
    stack.count = machine__get(machine, BASE_CFA, &stack.value[0]);
    while (cursor__has_more(&code))
        if (!run(machine, &stack, &code))
            return false;
    return !code.overrun && pop(&stack, result);
}
