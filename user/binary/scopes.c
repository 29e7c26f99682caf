/* Walks the functions and inlined copies of functions that the debug info gives code to. */
#include "binary/scopes.h"

#include <dwarf.h>

#include "binary/internal.h"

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
};

bool scopes__next_unit(struct binary *binary, Dwarf_CU **cursor, Dwarf_Die *unit)
{
    uint8_t type;

    /* Asking for the sub-entry would make libdw open the .dwo path that the file names. */
    while (dwarf_get_units(binary__dwarf(binary), *cursor, cursor, NULL, &type, unit, NULL) == 0)
        if (type == DW_UT_compile || type == DW_UT_skeleton || type == DW_UT_partial)
            return true;
    return false;
}

void scope__append_ranges(const struct binary *binary, Dwarf_Die *die, GArray *ranges)
{
    struct address_range range;
    Dwarf_Addr base;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;) {
        const Elf64_Phdr *segment = binary__segment_at(binary, range.start);

        /* Linkers move what they discard to 0, 1 or -1. */
        if (segment && segment->p_flags & PF_X && range.start > 1 && range.start < range.end)
            g_array_append_val(ranges, range);
    }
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
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            visit_children(walk, &die, place, nesting + 1);
            break;
        default:
            break;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

void scopes__visit_unit(struct binary *binary, Dwarf_Die *unit, scope_visitor *visit, void *context)
{
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct address_range));
    struct walk walk = {binary, visit, context, ranges, NULL};

    visit_children(&walk, unit, outside, 0);
}
