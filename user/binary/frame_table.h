/* The unwind tables, .eh_frame and .debug_frame: their entries, and the rows that those encode. */
#pragma once

#include "binary/cursor.h"
#include "binary/rules.h"

/* An FDE. It points into the binary. */
struct frame_entry {
    struct address_range range;
    Dwarf_CIE common;
    struct cursor program;
};

bool binary__frame_entry_at(struct binary *binary, uint64_t address, struct frame_entry *entry);
/* The rule at `address`, and where its row starts. False if the entry is damaged. */
bool frame_entry__rule_at(const struct frame_entry *entry, uint64_t address,
                          struct frame_rule *rule, uint64_t *row_start);
