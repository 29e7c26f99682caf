/* Keeps the unwind rule of each address, and fills the gaps that the tables leave. */
#include "binary/rules.h"

#include "arch/instruction.h"
#include "binary/frame_table.h"
#include "binary/internal.h"

/* The code at a program's entry is a few instructions. */
#define MAX_ENTRY_CODE 256
/* glibc leaves just the system call and the test of its result out of clone's table. */
#define MAX_CLONE_GAP 32

struct rule_table {
    GHashTable *at[2];    /* address to rule, for return addresses and for executing ones */
    GHashTable *distinct; /* GBytes: a binary has few different rules */
};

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
    struct frame_entry entry;
    uint64_t row_start;

    if (!binary__frame_entry_at(binary, address, &entry) ||
        !frame_entry__rule_at(&entry, address, rule, &row_start))
        return false;
    if (starts_coroutine_root(binary, row_start))
        rule->kind = RULE_ROOT;
    return true;
}

/* Whether the entry point leads straight to `address`. The loader's has no table. */
static bool is_entry_code(const struct binary *binary, uint64_t address)
{
    struct instruction instruction = {.flow = FLOW_NEXT};

    if (address - binary->entry > MAX_ENTRY_CODE)
        return false;
    for (uint64_t at = binary->entry; at <= address; at += instruction.length) {
        if ((instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL) ||
            !binary__decode(binary, at, &instruction))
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

static struct rule_table *rule_table__new(void)
{
    struct rule_table *table = g_new0(struct rule_table, 1);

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
        binary->rules = rule_table__new();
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
