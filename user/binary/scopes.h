/* Walks the functions and inlined copies of functions that the debug info gives code to. */
#pragma once

#include "binary/binary.h"

struct scope {
    Dwarf_Die *die;
    unsigned depth; /* 0 for a real function, 1 for what is inlined into one, and so on */
    void *parent;   /* what the visitor returned for the scope that this is inlined into */
    const struct address_range *ranges; /* none is empty */
    size_t range_count;                 /* 0 for an inlined copy with no instruction of its own */
};

/* Sees parents before their children. The scope lasts only for the call. */
typedef void *scope_visitor(const struct scope *scope, void *context);

/* Steps through the units. *cursor starts as NULL. */
bool scopes__next_unit(struct binary *binary, Dwarf_CU **cursor, Dwarf_Die *unit);
void scopes__visit_unit(struct binary *binary, Dwarf_Die *unit, scope_visitor *visit,
                        void *context);

/* Appends the code of any entry as struct address_range, but for what the linker discarded. */
void scope__append_ranges(const struct binary *binary, Dwarf_Die *die, GArray *ranges);
/* Where a function or an inlined copy is entered. */
bool scope__entry(const struct binary *binary, Dwarf_Die *die, uint64_t *address);
/* The row of the unit's line table for `address`, or NULL. */
Dwarf_Line *scope__line_at(const struct binary *binary, Dwarf_Die *unit, uint64_t address);
/* The name in the source, from wherever the entry's origin is; or NULL. */
const char *scope__name(Dwarf_Die *die);
/* The name as it is or would be linked; or NULL. */
const char *scope__linkage_name(Dwarf_Die *die);

/*
 * The set of the linked names that have copies which cannot be found, because they lie where the
 * twin differs. The caller frees it.
 */
GHashTable *binary__unpaired_copies(struct binary *binary);
/* Whether a function that differs from the twin has code that could be a queue operation. */
bool binary__twin_may_hide_operations(const struct binary *binary);
