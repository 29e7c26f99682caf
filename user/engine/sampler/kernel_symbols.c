/*
 * The names of the kernel's functions. The kernel takes some 50 ms to print them all, so the list
 * is read only as far as an address needs: the image's symbols come first and in order, then those
 * of modules and BPF programs in no order.
 */
#include "engine/sampler/kernel_symbols.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* The list has no sizes. An address this far past the last symbol before it has no name. */
#define MAX_FUNCTION_SIZE (1 << 20)

struct entry {
    uint64_t address;
    const char *name;
};

struct kernel_symbols {
    char *path;
    bool opened;
    bool past_image; /* so the order has ended */
    FILE *file;      /* NULL once it has all been read */
    GArray *entries;
    GStringChunk *names;
};

struct kernel_symbols *kernel_symbols__new(const char *path)
{
    struct kernel_symbols *symbols = g_new0(struct kernel_symbols, 1);

    symbols->path = g_strdup(path);
    symbols->entries = g_array_new(false, false, sizeof(struct entry));
    symbols->names = g_string_chunk_new(1 << 16);
    return symbols;
}

void kernel_symbols__free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->file)
        fclose(symbols->file);
    g_string_chunk_free(symbols->names);
    g_array_unref(symbols->entries);
    g_free(symbols->path);
    g_free(symbols);
}

static uint64_t address_at(const GArray *entries, unsigned index)
{
    return g_array_index(entries, struct entry, index).address;
}

static int by_address(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

/* A line is "ADDRESS TYPE NAME", and then "\t[MODULE]" outside the kernel's image. */
static void add_line(struct kernel_symbols *symbols, const char *line)
{
    char *rest;
    struct entry entry = {.address = strtoull(line, &rest, 16)};
    const char *name;

    /* Addresses read as 0 where they are hidden from this user. */
    if (!entry.address || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
        return;
    name = rest + 3;
    /* These name the padding in front of each function, and would double the table. */
    if (g_str_has_prefix(name, "__pfx_") || g_str_has_prefix(name, "__cfi_"))
        return;
    entry.name = g_string_chunk_insert_len(symbols->names, name, strcspn(name, "\t\n"));
    g_array_append_val(symbols->entries, entry);
}

static bool reaches_past(const GArray *entries, uint64_t address)
{
    return entries->len > 0 && address_at(entries, entries->len - 1) > address;
}

void kernel_symbols__read_past(struct kernel_symbols *symbols, uint64_t address, size_t max_lines)
{
    char line[1024];

    if (!symbols->opened)
        symbols->file = fopen(symbols->path, "re");
    symbols->opened = true;
    while (symbols->file && max_lines-- > 0 &&
           (symbols->past_image || !reaches_past(symbols->entries, address))) {
        if (fgets(line, sizeof line, symbols->file)) {
            symbols->past_image |= strchr(line, '\t') != NULL;
            add_line(symbols, line);
        } else {
            g_clear_pointer(&symbols->file, fclose);
            g_array_sort(symbols->entries, by_address);
        }
    }
}

const char *kernel_symbols__name(struct kernel_symbols *symbols, uint64_t address)
{
    unsigned low = 0, high;

    kernel_symbols__read_past(symbols, address, SIZE_MAX);
    high = symbols->entries->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;

        if (address_at(symbols->entries, middle) > address)
            high = middle;
        else
            low = middle + 1;
    }
    if (low == 0 || address - address_at(symbols->entries, low - 1) > MAX_FUNCTION_SIZE)
        return NULL;
    return g_array_index(symbols->entries, struct entry, low - 1).name;
}
