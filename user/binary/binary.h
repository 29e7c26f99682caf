/*
 * An ELF executable or shared library: its bytes, symbols and debug info.
 *
 * An address here is always the file's own virtual address, as `nm` prints it. Every table is built
 * on first use. Pointers that these functions return live as long as the binary. Only one
 * thread may use a binary at a time.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdint.h>

#include "base/error.h"

struct binary;
struct instruction;

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_RESOLVER, /* an IFUNC: its code only picks the real function */
    SYMBOL_DATA,
};

struct symbol {
    uint64_t address;
    uint64_t size;    /* for a function of size 0, taken from its FDE or the next symbol */
    const char *name; /* as linked: not demangled, no @version */
    enum symbol_kind kind;
};

struct address_range {
    uint64_t start, end; /* the end is not in it */
};

/* A function that is running at an address. */
struct source_frame {
    const char *name; /* demangled; NULL where nothing names it */
    const char *file; /* or NULL */
    unsigned line;
    bool inlined;
};

/* Takes over `fd`. `path` is only for messages and reports. */
struct binary *binary__open(int fd, const char *path, GError **error);
struct binary *binary__open_path(const char *path, GError **error);
/* Copies an image that has no file, such as the vDSO. */
struct binary *binary__from_memory(const void *image, size_t size, const char *name,
                                   GError **error);
struct binary *binary__ref(struct binary *binary);
void binary__unref(struct binary *binary);

const char *binary__path(const struct binary *binary);
/* -1 for an image in memory. */
int binary__fd(const struct binary *binary);
Elf *binary__elf(const struct binary *binary);
/* A program, not a library. */
bool binary__is_program(const struct binary *binary);
/*
 * Looks for a debug file everywhere, which can add symbols. Unasked, a library's is looked for only
 * beside it, until its debug info or its frames are needed.
 */
void binary__find_debug_file(struct binary *binary);
/* The debug file found so far, or the binary. */
Elf *binary__debug_elf(struct binary *binary);
/* NULL without debug info. It may be a twin's, so take its addresses only through scopes.h. */
Dwarf *binary__dwarf(struct binary *binary);
/* Whether the file has been written to since it was opened. It then yields no new names. */
bool binary__changed(const struct binary *binary);

/* What to add to an address, given that `size` bytes from `offset` are mapped as code at `start`.
 */
bool binary__bias(const struct binary *binary, uint64_t start, uint64_t offset, uint64_t size,
                  uint64_t *bias);
bool binary__offset_of_address(const struct binary *binary, uint64_t address, uint64_t *offset);
/* The file's bytes at `address`, and how many follow in that segment. NULL outside the file. */
const uint8_t *binary__bytes(const struct binary *binary, uint64_t address, size_t *size);
/* Decodes the instruction at `address`. False if the file has none there. */
bool binary__decode(const struct binary *binary, uint64_t address, struct instruction *out);
/* The addresses that the loaded segments span. */
void binary__extent(const struct binary *binary, uint64_t *start, uint64_t *end);

/* Every defined symbol, aliases included, by ascending address. */
const struct symbol *binary__symbols(struct binary *binary, size_t *count);
const struct symbol *binary__symbol_named(struct binary *binary, const char *name);
/* The function that holds `address`, under the best of its aliases or as NAME@plt, or NULL. */
const struct symbol *binary__function_at(struct binary *binary, uint64_t address);
/* False when only the dynamic symbols are left. */
bool binary__has_full_symbols(struct binary *binary);
/* Whether the file itself has them, not only its debug file. */
bool binary__has_own_symbols(const struct binary *binary);
/* Whether it needs one of these symbols from another file. `names` ends with NULL. */
bool binary__imports_any(struct binary *binary, const char *const *names);
/* Whether the loader writes into its code. */
bool binary__has_text_relocations(struct binary *binary);
/* A symbol's name as people read it, without parameter types. */
const char *binary__demangle(struct binary *binary, const char *name);

/* The functions at `address`, innermost first, the real one last. Returns at least 1. */
size_t binary__frames_at(struct binary *binary, uint64_t address, struct source_frame *frames,
                         size_t max);

/* The frame's canonical address at `address` is register + offset. False for any other rule. */
bool binary__cfa_at(struct binary *binary, uint64_t address, unsigned *reg, int64_t *offset);
/*
 * True, with its range, if an entry of .eh_frame covers `address`: even in a stripped file that is
 * a function. Otherwise false, with the gap between the entries around it.
 */
bool binary__described_range(struct binary *binary, uint64_t address, struct address_range *range);
