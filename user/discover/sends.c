/*
 * Counts each message once, although the send functions pass it to each other: every entry of one
 * adds a message, and every call from one to another takes it back.
 */
#include <gelf.h>

#include "discover/planner.h"

#define MAX_HELPER_DEPTH 3
#define MAX_NESTING 32

struct sends {
    struct planner *planner;
    const struct operation *operation;
    GHashTable *carriers; /* their addresses, and those of their slots in the GOT */
    GHashTable *scanned;  /* struct flow */
    GHashTable *helpers;  /* the struct flow of each helper that reaches a carrier */
};

static bool carries(const struct planner *planner, const struct copy *copy)
{
    return copy->operation->role == ROLE_SEND && !copy->remainder &&
           !catalog__preset(planner->catalog)->operations[copy->operation->id].relays;
}

static bool is_carrier(const struct sends *sends, uint64_t address)
{
    return address && g_hash_table_contains(sends->carriers, GSIZE_TO_POINTER(address));
}

/* A shared library calls its own functions through the GOT. */
static void add_slots(struct sends *sends)
{
    Elf *elf = binary__elf(sends->planner->binary);
    GElf_Shdr header;
    GElf_Rela relocation;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *relocations = elf_getdata(section, NULL);
        Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);

        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
            if (gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol) &&
                is_carrier(sends, symbol.st_value))
                g_hash_table_add(sends->carriers, GSIZE_TO_POINTER(relocation.r_offset));
    }
}

static bool calls_carrier(const struct sends *sends, struct instruction step)
{
    /* A PLT entry is a jump through the slot, perhaps after a landing mark. */
    uint64_t address = step.target;

    if (is_carrier(sends, address ? address : step.reference))
        return true;
    for (unsigned i = 0; address && i < 2; i++, address += step.length) {
        if (!binary__decode(sends->planner->binary, address, &step))
            return false;
        if (!(step.traits & TRAIT_PINNED))
            return step.flow == FLOW_JUMP && is_carrier(sends, step.reference);
    }
    return false;
}

/* The innermost send function or step at `address`, past `skip` of them. A step sends anew. */
static enum operation_role context_at(const struct sends *sends, uint64_t address, unsigned skip)
{
    const struct operation *operations[MAX_NESTING];
    size_t count = plan__operations_at(sends->planner->plan, address, operations, MAX_NESTING);

    for (size_t i = 0; i < count; i++)
        if ((operations[i]->role == ROLE_SEND || operations[i]->role == ROLE_STEP) && skip-- == 0)
            return operations[i]->role;
    return ROLE_FUNCTION;
}

static bool leaves(const struct flow_node *node)
{
    return node->instruction.flow == FLOW_CALL || flow_node__jumps_away(node);
}

/* Takes back the calls from send code in `flow`. All of a helper, at depth 1 or more, is such. */
static bool scan(struct sends *sends, const struct flow *flow, unsigned depth)
{
    struct copy place = {.operation = sends->operation, .flow = flow};
    bool reaches = false;

    if (!g_hash_table_add(sends->scanned, (void *)flow))
        return g_hash_table_contains(sends->helpers, flow);
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct instruction *step = &flow->nodes[i].instruction;

        if (!leaves(&flow->nodes[i]) ||
            context_at(sends, step->address, 0) != (depth ? ROLE_FUNCTION : ROLE_SEND))
            continue;
        if (calls_carrier(sends, *step)) {
            place.address = step->address;
            planner__count_transfer(sends->planner, &place, i, -1);
            reaches = true;
        } else if (step->target && depth < MAX_HELPER_DEPTH &&
                   context_at(sends, step->target, 0) == ROLE_FUNCTION) {
            const struct flow *helper = planner__flow(sends->planner, step->target, NULL);

            reaches |= helper && scan(sends, helper, depth + 1);
        }
    }
    if (reaches && depth)
        g_hash_table_add(sends->helpers, (void *)flow);
    return reaches;
}

/* What a helper sends for any other caller is a new message, which was wrongly taken back. */
static void check_callers(struct sends *sends, const struct symbol *function)
{
    struct planner *planner = sends->planner;
    const struct flow *own = plan__flow_at(planner->plan, function->address);
    struct instruction step;
    size_t size;
    const uint8_t *code = binary__bytes(planner->binary, function->address, &size);

    if (!code || g_hash_table_contains(sends->helpers, own))
        return;
    size = MIN(size, function->size);
    for (size_t at = 0;
         at < size && instruction__decode(&step, code + at, size - at, function->address + at);
         at += step.length) {
        const struct flow *callee = plan__flow_at(planner->plan, step.target ?: step.reference);

        if (g_hash_table_contains(sends->helpers, callee) &&
            context_at(sends, step.address, 0) != ROLE_SEND)
            planner__add_gap(planner,
                             &(struct copy){.operation = sends->operation, .address = step.address},
                             false, "a helper of the send functions has other callers too");
    }
}

/* Whether an inlined copy lies in another send function, which has counted its message. */
static bool is_nested(const struct sends *sends, const struct copy *copy)
{
    return copy->inlined && context_at(sends, copy->address, copy->ranges->len > 0) == ROLE_SEND;
}

/*
 * Link-time optimisation makes the send functions local, and may inline them anywhere. With no
 * debug info those copies cannot be seen.
 */
static void check_for_link_time_inlining(struct sends *sends)
{
    struct planner *planner = sends->planner;
    Elf *elf = binary__has_own_symbols(planner->binary) ? binary__elf(planner->binary)
                                                        : binary__debug_elf(planner->binary);
    GElf_Shdr header;
    GElf_Sym symbol;
    bool suspect = false;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        Elf_Data *symbols = elf_getdata(section, NULL);

        for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
            suspect |= symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC) &&
                       is_carrier(sends, symbol.st_value) &&
                       !copies__described_at(planner, symbol.st_value);
    }
    catalog__findings(planner->catalog)->merged |= suspect;
    for (unsigned id = 0; suspect && id < catalog__preset(planner->catalog)->count; id++) {
        const struct operation *operation = catalog__get(planner->catalog, id);

        if (operation == sends->operation ||
            (operation->role == ROLE_SEND && catalog__was_found(planner->catalog, operation)))
            planner__add_gap(planner, &(struct copy){.operation = operation}, false,
                             "link-time optimisation may have inlined it: build with -g");
    }
}

void sends__plan(struct planner *planner)
{
    g_autoptr(GHashTable) carriers = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) scanned = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) helpers = g_hash_table_new(NULL, NULL);
    struct sends sends = {planner, catalog__with_role(planner->catalog, ROLE_ANY_SEND), carriers,
                          scanned, helpers};
    const struct copy *copies = (void *)planner->copies->data;
    size_t count = planner->copies->len;

    for (size_t i = 0; i < count; i++) {
        struct copy copy = copies[i];

        if (copy.operation->role != ROLE_SEND)
            continue;
        copy.operation = sends.operation;
        if (!copy.flow)
            planner__add_gap(planner, &copy, false, "a send function cannot be decoded");
        else if (carries(planner, &copies[i]) && !is_nested(&sends, &copy))
            calls__plan(planner, &copy);
        if (carries(planner, &copies[i]) && !copy.inlined)
            g_hash_table_add(carriers, GSIZE_TO_POINTER(copy.address));
    }
    if (g_hash_table_size(carriers) == 0)
        return;
    check_for_link_time_inlining(&sends);
    add_slots(&sends);
    for (size_t i = 0; i < count; i++)
        if (copies[i].operation->role == ROLE_SEND && copies[i].flow)
            scan(&sends, copies[i].flow, 0);

    const struct symbol *symbols = binary__symbols(planner->binary, &count);
    for (size_t i = 0; g_hash_table_size(helpers) && i < count; i++)
        if (symbols[i].kind == SYMBOL_FUNCTION)
            check_callers(&sends, &symbols[i]);
}
