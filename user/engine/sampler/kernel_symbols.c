/*
 * Reads /proc/kallsyms. The kernel takes some 50 ms to print it all, so it is read only as far as
 * an address needs: the image's symbols come first and in order, then those of modules and BPF
 * programs in no order.
 */
#include "engine/sampler/kernel_symbols.h"

#include <glib.h>
#include <stdio.h>

#include "base/sorted.h"
#include "base/system.h"

/* The list has no sizes. An address this far past the last symbol before it has no name. */
#define MAX_FUNCTION_SIZE (1 << 20)
#define CHECK_INTERVAL_NS (100 * NS_PER_MS)

struct entry {
    uint64_t address;
    const char *name;
};

struct kernel_symbols {
    char *path;
    bool opened;
    bool past_image;    /* so the order has ended */
    FILE *file;         /* NULL once it has all been read */
    uint64_t image_end; /* the address of its last symbol */
    /* What was loaded when the reading began. */
    char *modules;
    uint64_t checked_ns;
    GArray *entries;
    GArray *earlier; /* those of the reading before, for code that has been unloaded; or NULL */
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
    g_clear_pointer(&symbols->earlier, g_array_unref);
    g_free(symbols->modules);
    g_free(symbols->path);
    g_free(symbols);
}

static uint64_t address_at(const GArray *entries, unsigned index)
{
    return g_array_index(entries, struct entry, index).address;
}

bool kernel_symbols__is_padding(const char *name)
{
    return g_str_has_prefix(name, "__pfx_") || g_str_has_prefix(name, "__cfi_");
}

/* A line is "ADDRESS TYPE NAME", and then "\t[MODULE]" outside the kernel's image. */
static void add_line(struct kernel_symbols *symbols, char *line)
{
    char *rest;
    struct entry entry = {.address = strtoull(line, &rest, 16)};
    char *name;

    /* Addresses read as 0 where they are hidden from this user. */
    if (!entry.address || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
        return;
    if (symbols->earlier && entry.address <= symbols->image_end)
        return;
    name = rest + 3;
    if (kernel_symbols__is_padding(name))
        return;
    name[strcspn(name, "\t\n")] = '\0';
    entry.name = symbols->past_image ? g_string_chunk_insert_const(symbols->names, name)
                                     : g_string_chunk_insert(symbols->names, name);
    g_array_append_val(symbols->entries, entry);
    if (!symbols->past_image)
        symbols->image_end = entry.address;
}

static void finish_reading(struct kernel_symbols *symbols)
{
    g_clear_pointer(&symbols->file, fclose);
    g_array_sort(symbols->entries, sorted__compare);
}

/* Each line's name and address. The columns between them change all the time. */
static char *loaded_modules(void)
{
    g_autofree char *text = NULL;
    g_autoptr(GRegex) between = g_regex_new(" .* 0x", 0, 0, NULL);

    if (!g_file_get_contents("/proc/modules", &text, NULL, NULL))
        return NULL;
    return g_regex_replace_literal(between, text, -1, 0, " ", 0, NULL);
}

/* Whether a module has been loaded since the last call. */
static bool has_new_modules(struct kernel_symbols *symbols)
{
    g_autofree char *modules = symbols->modules;

    symbols->modules = loaded_modules();
    symbols->checked_ns = system__now_ns();
    return g_strcmp0(modules, symbols->modules) != 0;
}

/* Otherwise new code would get the name of its neighbour. */
static void forget_if_outdated(struct kernel_symbols *symbols, uint64_t address)
{
    unsigned kept = 0;

    if (!symbols->opened || symbols->file || !symbols->image_end || address <= symbols->image_end ||
        system__now_ns() < symbols->checked_ns + CHECK_INTERVAL_NS || !has_new_modules(symbols))
        return;
    g_clear_pointer(&symbols->earlier, g_array_unref);
    symbols->past_image = true;
    symbols->earlier = symbols->entries;
    symbols->entries = g_array_new(false, false, sizeof(struct entry));
    /* The image does not change, and its names are not to be stored again. */
    while (kept < symbols->earlier->len && address_at(symbols->earlier, kept) <= symbols->image_end)
        kept++;
    g_array_append_vals(symbols->entries, symbols->earlier->data, kept);
    symbols->opened = false;
}

static bool reaches_past(const GArray *entries, uint64_t address)
{
    return entries->len > 0 && address_at(entries, entries->len - 1) > address;
}

void kernel_symbols__read_past(struct kernel_symbols *symbols, uint64_t address, size_t max_lines)
{
    char line[1024];

    if (!symbols->opened) {
        has_new_modules(symbols);
        symbols->file = fopen(symbols->path, "re");
    }
    symbols->opened = true;
    while (symbols->file && max_lines-- > 0 &&
           (symbols->past_image || !reaches_past(symbols->entries, address))) {
        if (fgets(line, sizeof line, symbols->file)) {
            symbols->past_image |= strchr(line, '\t') != NULL;
            add_line(symbols, line);
        } else {
            finish_reading(symbols);
        }
    }
}

static const char *name_in(GArray *entries, uint64_t address)
{
    size_t after = entries ? sorted__count_up_to(entries, address) : 0;

    if (!after || address - address_at(entries, after - 1) > MAX_FUNCTION_SIZE)
        return NULL;
    return g_array_index(entries, struct entry, after - 1).name;
}

const char *kernel_symbols__name(struct kernel_symbols *symbols, uint64_t address)
{
    forget_if_outdated(symbols, address);
    kernel_symbols__read_past(symbols, address, SIZE_MAX);
    return name_in(symbols->entries, address) ?: name_in(symbols->earlier, address);
}
