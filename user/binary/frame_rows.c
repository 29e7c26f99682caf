/*
 * Runs the byte code of an unwind table's entry. libdw can too, but it makes room for every
 * register that an entry names, so a few hostile bytes cost it gigabytes.
 */
#include <dwarf.h>

#include "binary/frame_table.h"

#define MAX_REMEMBERED 16
#define MAX_PROGRAM_BYTES (1 << 20)
#define OPERAND_MASK 0x3f

/* In place of a recipe's base. */
#define BASE_UNKNOWN (BASE_CFA + 1)
#define BASE_UNCHANGED (BASE_CFA + 2)
#define BASE_UNDEFINED (BASE_CFA + 3)

struct row {
    struct recipe cfa;
    struct recipe saved[REGISTER_COUNT + 1]; /* the last takes the registers of no interest */
};

struct interpreter {
    const Dwarf_CIE *common;
    struct cursor code;
    uint64_t start, goal; /* of the row, and the address that it is wanted for */
    bool arrived;
    unsigned depth;
    struct row row, initial, remembered[MAX_REMEMBERED];
};

static uint64_t number(struct interpreter *run)
{
    return cursor__leb128(&run->code, false);
}

static uint64_t factored(struct interpreter *run, bool is_signed)
{
    return cursor__leb128(&run->code, is_signed) * run->common->data_alignment_factor;
}

static struct recipe *recipe_for(struct row *row, uint64_t reg)
{
    return &row->saved[MIN(reg, REGISTER_COUNT)];
}

static uint8_t as_base(uint64_t reg)
{
    return reg < REGISTER_COUNT ? reg : BASE_UNKNOWN;
}

static struct recipe plain(uint8_t base, uint64_t offset, bool in_memory)
{
    return (struct recipe){.base = (int64_t)offset == (int32_t)offset ? base : BASE_UNKNOWN,
                           .offset = offset,
                           .in_memory = in_memory};
}

static struct recipe expression(struct interpreter *run, bool in_memory)
{
    uint64_t length = number(run);
    struct recipe recipe = plain(BASE_UNKNOWN, 0, in_memory);

    recipe.expression = cursor__skip(&run->code, length);
    recipe.length = length <= UINT8_MAX ? length : 0;
    return recipe;
}

static void advance(struct interpreter *run, uint64_t steps)
{
    uint64_t distance = steps * run->common->code_alignment_factor;

    run->arrived = distance > run->goal - run->start;
    if (!run->arrived)
        run->start += distance;
}

static bool define_register(struct interpreter *run, uint8_t opcode, uint64_t reg)
{
    struct recipe *recipe = recipe_for(&run->row, reg);

    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        *recipe = plain(BASE_CFA, factored(run, opcode == DW_CFA_offset_extended_sf), true);
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        *recipe = plain(BASE_CFA, factored(run, opcode == DW_CFA_val_offset_sf), false);
        return true;
    case DW_CFA_register:
        *recipe = plain(as_base(number(run)), 0, false);
        return true;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        *recipe = expression(run, opcode == DW_CFA_expression);
        return true;
    case DW_CFA_restore_extended:
        *recipe = *recipe_for(&run->initial, reg);
        return true;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        *recipe = plain(opcode == DW_CFA_undefined ? BASE_UNDEFINED : BASE_UNCHANGED, 0, false);
        return true;
    default:
        return false;
    }
}

static bool step(struct interpreter *run, uint8_t opcode)
{
    struct recipe *cfa = &run->row.cfa;
    uint8_t base;

    switch (opcode) {
    case DW_CFA_advance_loc ... DW_CFA_advance_loc + OPERAND_MASK:
        advance(run, opcode & OPERAND_MASK);
        return true;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        advance(run, cursor__unsigned(&run->code, 1U << (opcode - DW_CFA_advance_loc1)));
        return true;
    case DW_CFA_offset ... DW_CFA_offset + OPERAND_MASK:
        return define_register(run, DW_CFA_offset_extended, opcode & OPERAND_MASK);
    case DW_CFA_restore ... DW_CFA_restore + OPERAND_MASK:
        return define_register(run, DW_CFA_restore_extended, opcode & OPERAND_MASK);
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        base = as_base(number(run));
        *cfa = plain(base, opcode == DW_CFA_def_cfa ? number(run) : factored(run, true), false);
        return true;
    case DW_CFA_def_cfa_register:
        *cfa = plain(as_base(number(run)), cfa->offset, false);
        return true;
    case DW_CFA_def_cfa_offset:
        *cfa = plain(cfa->base, number(run), false);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        *cfa = plain(cfa->base, factored(run, true), false);
        return true;
    case DW_CFA_def_cfa_expression:
        *cfa = expression(run, false);
        return true;
    case DW_CFA_remember_state:
        if (run->depth == MAX_REMEMBERED)
            return false;
        run->remembered[run->depth++] = run->row;
        return true;
    case DW_CFA_restore_state:
        if (!run->depth)
            return false;
        run->row = run->remembered[--run->depth];
        return true;
    case DW_CFA_GNU_args_size:
        number(run);
        return true;
    case DW_CFA_nop:
        return true;
    default:
        return define_register(run, opcode, number(run));
    }
}

static bool interpret(struct interpreter *run, struct cursor code)
{
    run->code = code;
    if (code.end - code.at > MAX_PROGRAM_BYTES)
        return false;
    while (!run->arrived && cursor__has_more(&run->code))
        if (!step(run, cursor__unsigned(&run->code, 1)))
            return false;
    return !run->code.overrun;
}

static bool is_default(const struct recipe *recipe)
{
    return recipe->target == REGISTER_SP && recipe->base == BASE_CFA && !recipe->offset &&
           !recipe->in_memory;
}

static void compile(const struct row *row, bool signal, struct frame_rule *rule)
{
    rule->kind = signal ? RULE_SIGNAL : RULE_TABLE;
    if (row->saved[REGISTER_IP].base == BASE_UNDEFINED)
        rule->kind = RULE_ROOT;
    rule->planted = signal;
    rule->cfa = row->cfa;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++) {
        struct recipe recipe = row->saved[reg];

        recipe.target = reg;
        if (recipe.base != BASE_UNCHANGED && recipe.base != BASE_UNDEFINED && !is_default(&recipe))
            rule->saved[rule->count++] = recipe;
    }
}

bool frame_entry__rule_at(const struct frame_entry *entry, uint64_t address,
                          struct frame_rule *rule, uint64_t *row_start)
{
    const Dwarf_CIE *common = &entry->common;
    struct interpreter run = {.common = common, .start = entry->range.start, .goal = address};

    run.row.cfa.base = BASE_UNKNOWN;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        run.row.saved[reg].base = BASE_UNCHANGED;
    run.initial = run.row;
    if (common->return_address_register != REGISTER_IP ||
        !interpret(&run, (struct cursor){common->initial_instructions,
                                         common->initial_instructions_end, false}))
        return false;
    run.initial = run.row;
    if (!interpret(&run, entry->program) || run.row.saved[REGISTER_IP].base == BASE_UNCHANGED)
        return false;
    compile(&run.row, strchr(common->augmentation, 'S'), rule);
    *row_start = run.start;
    return true;
}
