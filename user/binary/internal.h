/* What the files of this folder share. Each table belongs to the file that builds it. */
#pragma once

#include <gelf.h>

#include "binary/binary.h"
#include "binary/image.h"

struct binary {
    gatomicrefcount references;
    char *path;
    struct image image;
    Elf *elf;
    GArray *segments; /* Elf64_Phdr: the loaded ones, cut to what the file holds */
    Elf64_Phdr dynamic;
    uint64_t entry;

    Dwarf *dwarf;
    bool dwarf_tried;
    struct symbol_table *symbols;
    GArray *plt; /* struct symbol, by address */
    GHashTable *demangled;
    GArray *described; /* struct address_range: what each FDE covers, by address */
    struct rule_table *rules;
    struct source_index *sources;
};

/* The file that holds the full symbols and the debug info: the binary, unless they are split off.
 */
struct binary *binary__debug_file(struct binary *binary);
/* The first section of that name that has bytes in the file, or NULL. */
Elf_Scn *binary__section(const struct binary *binary, const char *name, GElf_Shdr *header);
/* The loaded segment whose bytes in the file hold `address`, or NULL. */
const Elf64_Phdr *binary__segment_at(const struct binary *binary, uint64_t address);
/* The PLT entry that holds `address`, as NAME@plt, or NULL. */
const struct symbol *binary__plt_entry_at(struct binary *binary, uint64_t address);

/* In an array sorted by a leading uint64_t, how many elements start at or before `address`. */
size_t sorted__count_up_to(GArray *array, uint64_t address);
/* Orders such elements. */
int sorted__compare(const void *left, const void *right);

void symbol_table__free(struct symbol_table *table);
void rule_table__free(struct rule_table *table);
void source_index__free(struct source_index *index);
