/* What the files of this folder share. Each table belongs to the file that builds it. */
#pragma once

#include <gelf.h>

#include "base/sorted.h"
#include "binary/binary.h"
#include "binary/image.h"

/* Where a debug file is looked for, the cheapest place first. */
enum debug_reach {
    REACH_NONE,
    REACH_BESIDE,
    REACH_SYSTEM,
    REACH_SERVERS
};

struct debug_state {
    struct debug_files *files; /* borrowed; may be NULL */
    int root;                  /* of a process that maps the binary, or -1 */
    enum debug_reach searched;
    struct binary *file;      /* the separate debug file or the twin, or NULL */
    struct twin *twin;        /* if `file` is a twin */
    struct binary *alternate; /* what dwz moved out of this very file */
    GSList *unpacked;         /* the bytes of sections that were compressed */
    bool lacks_split_unit;
};

struct binary {
    gatomicrefcount references;
    char *path;
    struct image image;
    Elf *elf;
    GArray *segments; /* Elf64_Phdr: the loaded ones, cut to what the file holds */
    Elf64_Phdr dynamic;
    uint64_t entry;
    uint64_t frame_header; /* the address of .eh_frame_hdr, or 0 */

    struct debug_state debug;
    Dwarf *dwarf;
    bool dwarf_tried;
    struct symbol_table *symbols;
    GArray *plt; /* struct symbol, by address */
    GHashTable *demangled;
    GArray *described; /* struct address_range: what each FDE covers, by address */
    struct frame_tables *frame_tables;
    struct rule_table *rules;
    struct source_index *sources;
};

/* The file that holds the full symbols and the debug info, as far as it has been looked for. */
struct binary *binary__debug_file(struct binary *binary);
/* The first section of that name that has bytes in the file, or NULL. */
Elf_Scn *binary__section(const struct binary *binary, const char *name, GElf_Shdr *header);
/* The loaded segment whose bytes in the file hold `address`, or NULL. */
const Elf64_Phdr *binary__segment_at(const struct binary *binary, uint64_t address);
/* The PLT entry that holds `address`, as NAME@plt, or NULL. */
const struct symbol *binary__plt_entry_at(struct binary *binary, uint64_t address);

/* struct address_range: what each entry of .eh_frame covers, by address. */
GArray *binary__described_ranges(struct binary *binary);
/* Has the symbols read again, now that there is a debug file. The old ones stay valid. */
void binary__renew_symbols(struct binary *binary);

/* As binary__open, but it also takes the files of dwz, which have no segments. */
struct binary *binary__open_debug_file(int fd, const char *path);
/* The ELF file inside .gnu_debugdata, or NULL. */
struct binary *binary__open_mini_debug(const struct binary *binary);
bool binary__has_own_dwarf(const struct binary *binary);
/* Call it before libdw sees the file. It hides the compressed sections that are never read. */
void binary__unpack_debug_info(struct binary *file);
/* NULL if it has none. The caller frees it. */
GBytes *binary__build_id(const struct binary *binary);
bool binary__has_build_id(const struct binary *binary, GBytes *id);
/* These two do nothing for a binary that no debug_files has adopted. */
void binary__note(const struct binary *binary, const char *format, ...) G_GNUC_PRINTF(2, 3);
int binary__download(const struct binary *binary, GBytes *id);

/* search.c: each returns a new debug file, or NULL. */
struct binary *search__beside(const struct binary *binary);
struct binary *search__system(const struct binary *binary);
struct binary *search__servers(const struct binary *binary);
struct binary *search__alternate(const struct binary *file, const Elf_Data *link);

/* Replaces a skeleton unit with its split unit, if that can be read. */
void split__follow(struct binary *binary, Dwarf_Die *unit);

void symbol_table__free(struct symbol_table *table);
void frame_tables__free(struct frame_tables *tables);
void rule_table__free(struct rule_table *table);
void source_index__free(struct source_index *index);
void debug_state__clear(struct debug_state *debug);
