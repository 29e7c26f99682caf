/* Walks the functions and inlined copies of functions that the debug info gives code to. */
#include "binary/scopes.h"

#include <dwarf.h>

#include "binary/internal.h"
#include "binary/twin.h"

#define MAX_NESTING 1024

/* What a scope found here would get as its depth and parent. */
struct place {
    unsigned depth;
    void *parent;
};

static const struct place outside;

struct walk {
    const struct binary *binary;
    scope_visitor *visit;
    void *context;
    GArray *ranges;
    const void *reached; /* a bad sibling link could otherwise have entries visited many times */
    bool types_hold_code;
};

bool scopes__next_unit(struct binary *binary, Dwarf_CU **cursor, Dwarf_Die *unit)
{
    uint8_t type;

    /* Asking for the sub-entry would make libdw open the .dwo path that the file names. */
    while (dwarf_get_units(binary__dwarf(binary), *cursor, cursor, NULL, &type, unit, NULL) == 0) {
        if (type == DW_UT_skeleton)
            split__follow(binary, unit);
        if (type == DW_UT_compile || type == DW_UT_skeleton || type == DW_UT_partial)
            return true;
    }
    return false;
}

void scope__append_ranges(const struct binary *binary, Dwarf_Die *die, GArray *ranges)
{
    const struct twin *twin = binary->debug.twin;
    const struct binary *file = twin ? binary->debug.file : binary;
    unsigned before = ranges->len;
    struct address_range range;
    bool whole = true;
    Dwarf_Addr base;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;) {
        const Elf64_Phdr *segment = binary__segment_at(file, range.start);

        /* Linkers move what they discard to 0, 1 or -1. */
        if (!segment || !(segment->p_flags & PF_X) || range.start <= 1 || range.start >= range.end)
            continue;
        if (twin)
            whole &= twin__append_range(twin, range, ranges);
        else
            g_array_append_val(ranges, range);
    }
    /* A function and its cold piece are described as one, so both must be as in the twin. */
    if (!whole && dwarf_tag(die) == DW_TAG_subprogram)
        g_array_set_size(ranges, before);
}

bool scope__entry(const struct binary *binary, Dwarf_Die *die, uint64_t *address)
{
    const struct twin *twin = binary->debug.twin;

    return dwarf_entrypc(die, address) == 0 && (!twin || twin__move(twin->from_twin, address));
}

Dwarf_Line *scope__line_at(const struct binary *binary, Dwarf_Die *unit, uint64_t address)
{
    const struct twin *twin = binary->debug.twin;

    return !twin || twin__move(twin->to_twin, &address) ? dwarf_getsrc_die(unit, address) : NULL;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

const char *scope__name(Dwarf_Die *die)
{
    return text_of(die, DW_AT_name);
}

const char *scope__linkage_name(Dwarf_Die *die)
{
    return text_of(die, DW_AT_linkage_name)
               ?: text_of(die, DW_AT_MIPS_linkage_name) ?: scope__name(die);
}

static struct place enter(struct walk *walk, Dwarf_Die *die, struct place around)
{
    struct scope scope = {.die = die, .depth = around.depth, .parent = around.parent};

    g_array_set_size(walk->ranges, 0);
    scope__append_ranges(walk->binary, die, walk->ranges);
    if (!walk->ranges->len && !around.depth)
        return outside;
    scope.ranges = (const struct address_range *)walk->ranges->data;
    scope.range_count = walk->ranges->len;
    return (struct place){around.depth + 1, walk->visit(&scope, walk->context)};
}

static void visit_children(struct walk *walk, Dwarf_Die *parent, struct place place,
                           unsigned nesting)
{
    Dwarf_Die die;

    if (nesting == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (die.addr <= walk->reached)
            return;
        walk->reached = die.addr;
        switch (dwarf_tag(&die)) {
        case DW_TAG_subprogram:
            /* Even one without code may hold a local class whose methods have some. */
            if (!dwarf_hasattr(&die, DW_AT_declaration))
                visit_children(walk, &die, enter(walk, &die, outside), nesting + 1);
            break;
        case DW_TAG_inlined_subroutine:
            if (place.depth)
                visit_children(walk, &die, enter(walk, &die, place), nesting + 1);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
            visit_children(walk, &die, place, nesting + 1);
            break;
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            if (walk->types_hold_code)
                visit_children(walk, &die, place, nesting + 1);
            break;
        default:
            break;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* The members of types are most of the debug info, and in C none of them is a function. */
static bool is_c(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);

    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

void scopes__visit_unit(struct binary *binary, Dwarf_Die *unit, scope_visitor *visit, void *context)
{
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct address_range));
    struct walk walk = {binary, visit, context, ranges, NULL, !is_c(unit)};

    visit_children(&walk, unit, outside, 0);
}

struct unpaired {
    struct binary *binary;
    GHashTable *names;
};

/* Returns non-NULL for a scope in a function that has no pair. */
static void *note_unpaired(const struct scope *scope, void *context)
{
    struct unpaired *unpaired = context;
    const char *name = scope__linkage_name(scope->die);

    if (!scope->depth) {
        g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct address_range));

        scope__append_ranges(unpaired->binary, scope->die, ranges);
        return ranges->len ? NULL : unpaired;
    }
    if (scope->parent && name)
        g_hash_table_add(unpaired->names, (char *)name);
    return scope->parent;
}

GHashTable *binary__unpaired_copies(struct binary *binary)
{
    struct unpaired unpaired = {binary, g_hash_table_new(g_str_hash, g_str_equal)};
    const struct twin *twin = binary->debug.twin;
    struct binary *file = binary->debug.file;
    const struct symbol *symbols;
    Dwarf_Die unit;
    size_t count;

    if (!twin || !twin->differing->len)
        return unpaired.names;
    for (Dwarf_CU *cursor = NULL; scopes__next_unit(file, &cursor, &unit);)
        scopes__visit_unit(file, &unit, note_unpaired, &unpaired);
    if (binary__has_own_symbols(binary))
        return unpaired.names;
    symbols = binary__symbols(file, &count);
    for (size_t i = 0; i < count; i++) {
        struct symbol symbol = symbols[i];

        if (symbol.kind == SYMBOL_FUNCTION && !twin__move_symbol(twin, &symbol))
            g_hash_table_add(unpaired.names, (char *)symbol.name);
    }
    return unpaired.names;
}

bool binary__twin_may_hide_operations(const struct binary *binary)
{
    return binary->debug.twin && binary->debug.twin->may_hide_operations;
}
