/* Compiles libdw's unwind rows to compact rules, and fills the gaps that the tables leave. */
#include "binary/rules.h"

#include <dwarf.h>

#include "arch/instruction.h"
#include "binary/internal.h"

/* The code at a program's entry is a few instructions. */
#define MAX_ENTRY_CODE 256
/* glibc leaves just the system call and the test of its result out of clone's table. */
#define MAX_CLONE_GAP 32

struct rule_table {
    Dwarf_CFI *eh_frame;
    GHashTable *at[2];    /* address to rule, for return addresses and for executing ones */
    GHashTable *distinct; /* GBytes: a binary has few different rules */
};

static bool fits(Dwarf_Word offset)
{
    return (int64_t)offset == (int32_t)offset;
}

/* Handles the forms that libdw makes up in a buffer that does not last. */
static bool compile_plain(struct recipe *recipe, const Dwarf_Op *ops, size_t count)
{
    Dwarf_Word base = ops->number, offset = 0;

    if (count == 1 && ops->atom == DW_OP_regx)
        recipe->in_memory = false;
    else if (count == 1 && ops->atom == DW_OP_bregx)
        offset = ops->number2;
    else if (count == 2 && ops->atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
        offset = ops[1].number;
    else if (count != 1 || ops->atom != DW_OP_call_frame_cfa)
        return false;
    recipe->base = ops->atom == DW_OP_call_frame_cfa ? BASE_CFA : MIN(base, BASE_CFA + 1);
    recipe->offset = offset;
    if (!fits(offset) || (ops->atom != DW_OP_call_frame_cfa && base == BASE_CFA))
        recipe->base = BASE_CFA + 1; /* never known, so the value is not either */
    return true;
}

static bool compile_recipe(struct recipe *recipe, unsigned target, const Dwarf_Op *ops,
                           size_t count)
{
    bool is_value = count && ops[count - 1].atom == DW_OP_stack_value;

    count -= is_value;
    if (!count || count > UINT8_MAX)
        return false;
    *recipe = (struct recipe){.target = target, .in_memory = !is_value && target != BASE_CFA};
    if (!compile_plain(recipe, ops, count)) {
        recipe->expression = ops;
        recipe->length = count;
    }
    return true;
}

static bool is_default(const struct recipe *recipe)
{
    return recipe->target == REGISTER_SP && recipe->base == BASE_CFA && !recipe->offset &&
           !recipe->in_memory;
}

static bool compile_row(struct frame_rule *rule, Dwarf_Frame *row)
{
    Dwarf_Op buffer[3], *ops;
    size_t count;
    bool signal;

    if (dwarf_frame_info(row, NULL, NULL, &signal) != REGISTER_IP ||
        dwarf_frame_register(row, REGISTER_IP, buffer, &ops, &count) < 0 || !ops)
        return false;
    rule->kind = !count ? RULE_ROOT : signal ? RULE_SIGNAL : RULE_TABLE;
    rule->planted = signal;
    if (dwarf_frame_cfa(row, &ops, &count) < 0 || !compile_recipe(&rule->cfa, BASE_CFA, ops, count))
        return rule->kind == RULE_ROOT;
    /* "Undefined" counts as unchanged: that is what libdw says of an untouched %rbx. */
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++) {
        struct recipe *recipe = &rule->saved[rule->count];

        if (dwarf_frame_register(row, reg, buffer, &ops, &count) == 0 &&
            compile_recipe(recipe, reg, ops, count) && !is_default(recipe))
            rule->count++;
    }
    return true;
}

static Dwarf_Frame *find_row(struct binary *binary, uint64_t address)
{
    Dwarf_Frame *row;
    GElf_Shdr header;

    if (dwarf_cfi_addrframe(binary->rules->eh_frame, address, &row) == 0)
        return row;
    if (!binary->debug.twin &&
        binary__section(binary__debug_file(binary), ".debug_frame", &header) &&
        dwarf_cfi_addrframe(dwarf_getcfi(binary__dwarf(binary)), address, &row) == 0)
        return row;
    return NULL;
}

static bool starts_coroutine_root(struct binary *binary, uint64_t address)
{
    size_t size;
    const uint8_t *code = binary__bytes(binary, address, &size);
    struct address_range range;

    return frame__is_coroutine_root(code, size) &&
           binary__described_range(binary, address, &range) && range.start == address;
}

static bool rule_from_table(struct binary *binary, uint64_t address, struct frame_rule *rule)
{
    Dwarf_Frame *row = find_row(binary, address);
    Dwarf_Addr start = 0;
    bool found = row && compile_row(rule, row);

    if (found && dwarf_frame_info(row, &start, NULL, NULL) >= 0 &&
        starts_coroutine_root(binary, start))
        rule->kind = RULE_ROOT;
    free(row);
    return found;
}

/* Whether the entry point leads straight to `address`. The loader's has no table. */
static bool is_entry_code(const struct binary *binary, uint64_t address)
{
    struct instruction instruction = {.flow = FLOW_NEXT};

    if (address - binary->entry > MAX_ENTRY_CODE)
        return false;
    for (uint64_t at = binary->entry; at <= address; at += instruction.length) {
        size_t size;
        const uint8_t *code = binary__bytes(binary, at, &size);

        if ((instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL) || !code ||
            !instruction__decode(&instruction, code, size, at))
            return false;
    }
    return true;
}

static bool follows_clone(struct binary *binary, uint64_t address)
{
    struct address_range gap;
    const uint8_t *code;
    size_t size;

    if (binary__described_range(binary, address, &gap) || gap.end - gap.start > MAX_CLONE_GAP)
        return false;
    code = binary__bytes(binary, gap.start, &size);
    return frame__is_system_call(code, size);
}

void frame_rule__from_layout(struct frame_rule *rule, const struct frame_layout *layout)
{
    rule->kind = RULE_GUESS;
    rule->cfa = (struct recipe){.target = BASE_CFA, .base = layout->base, .offset = layout->offset};
    rule->count = 0;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        if (layout->saved_at[reg])
            rule->saved[rule->count++] = (struct recipe){.target = reg,
                                                         .base = BASE_CFA,
                                                         .in_memory = true,
                                                         .offset = layout->saved_at[reg]};
}

/* For PLTs, the start-up files, and programs built without tables. */
static void rule_from_code(struct binary *binary, uint64_t address, bool executing,
                           struct frame_rule *rule)
{
    const Elf64_Phdr *segment = binary__segment_at(binary, address - !executing);
    const struct symbol *function = binary__function_at(binary, address - !executing);
    struct frame_question question = {.executing = executing};
    struct frame_layout layout;

    rule->kind = RULE_NONE;
    if (!segment)
        return;
    question.code = binary->image.bytes + segment->p_offset;
    question.size = segment->p_filesz;
    question.at = address - segment->p_vaddr;
    if (function && function->address >= segment->p_vaddr) {
        question.start = function->address - segment->p_vaddr;
        question.end = question.start + function->size;
        question.starts_with_entry = !strstr(function->name, ".cold");
    }
    if (!frame__simulate(&question, &layout, &rule->no_frame_pointer))
        return;
    frame_rule__from_layout(rule, &layout);
    if (follows_clone(binary, address))
        rule->kind = RULE_CLONE;
}

static void compile(struct binary *binary, uint64_t address, bool executing,
                    struct frame_rule *rule)
{
    /* A call can be a function's last instruction, so a return address may lie in the next. */
    uint64_t within = address - !executing;

    if (!executing && starts_coroutine_root(binary, address)) {
        rule->kind = RULE_ROOT;
        rule->planted = true;
    } else if (!rule_from_table(binary, within, rule)) {
        rule->planted = false;
        if (is_entry_code(binary, within))
            rule->kind = RULE_ROOT;
        else
            rule_from_code(binary, address, executing, rule);
    }
}

static const struct frame_rule *intern(struct rule_table *table, const struct frame_rule *rule)
{
    GBytes *bytes = g_bytes_new(rule, sizeof(*rule));
    GBytes *known = g_hash_table_lookup(table->distinct, bytes);

    if (known)
        g_bytes_unref(bytes);
    else
        g_hash_table_add(table->distinct, bytes);
    return g_bytes_get_data(known ?: bytes, NULL);
}

static struct rule_table *rule_table__new(const struct binary *binary)
{
    struct rule_table *table = g_new0(struct rule_table, 1);

    table->eh_frame = dwarf_getcfi_elf(binary->elf);
    table->at[false] = g_hash_table_new(NULL, NULL);
    table->at[true] = g_hash_table_new(NULL, NULL);
    table->distinct =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    return table;
}

void rule_table__free(struct rule_table *table)
{
    if (!table)
        return;
    dwarf_cfi_end(table->eh_frame);
    g_hash_table_unref(table->at[false]);
    g_hash_table_unref(table->at[true]);
    g_hash_table_unref(table->distinct);
    g_free(table);
}

static const struct frame_rule *add_rule(struct binary *binary, uint64_t address, bool executing)
{
    struct frame_rule fresh;
    const struct frame_rule *rule;

    memset(&fresh, 0, sizeof(fresh)); /* the padding too, since rules are compared as bytes */
    compile(binary, address, executing, &fresh);
    rule = intern(binary->rules, &fresh);
    g_hash_table_insert(binary->rules->at[executing], GSIZE_TO_POINTER(address), (void *)rule);
    return rule;
}

const struct frame_rule *binary__rule_at(struct binary *binary, uint64_t address, bool executing)
{
    if (!binary->rules)
        binary->rules = rule_table__new(binary);
    return g_hash_table_lookup(binary->rules->at[executing], GSIZE_TO_POINTER(address))
               ?: add_rule(binary, address, executing);
}

bool binary__cfa_at(struct binary *binary, uint64_t address, unsigned *reg, int64_t *offset)
{
    const struct frame_rule *rule = binary__rule_at(binary, address, true);

    if (rule->kind != RULE_TABLE || rule->cfa.length || rule->cfa.base >= REGISTER_COUNT)
        return false;
    *reg = rule->cfa.base;
    *offset = rule->cfa.offset;
    return true;
}

bool binary__follows_call(const struct binary *binary, uint64_t address)
{
    const Elf64_Phdr *segment = binary__segment_at(binary, address - 1);
    uint64_t before = segment ? address - segment->p_vaddr : 0;

    return segment && frame__follows_call(binary->image.bytes + segment->p_offset + before, before);
}
