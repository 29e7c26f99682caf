/*
 * The names of the kernel's functions. The kernel takes some 50 ms to print them all, so the list
 * is read only as far as an address needs: the image's symbols come first and in order, then those
 * of modules and BPF programs in no order.
 */
#include "engine/sampler/kernel_symbols.h"

#include <bpf/bpf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/system.h"

/* The list has no sizes. An address this far past the last symbol before it has no name. */
#define MAX_FUNCTION_SIZE (1 << 20)
/* The kernel's limit. */
#define MAX_BPF_FUNCTIONS 256
#define CHECK_INTERVAL_NS (100 * NS_PER_MS)

struct entry {
    uint64_t address;
    const char *name; /* NULL where a function ends */
};

struct kernel_symbols {
    char *path;
    bool opened, lists_programs;
    bool past_image;    /* so the order has ended */
    FILE *file;         /* NULL once it has all been read */
    uint64_t image_end; /* the address of its last symbol */
    /* What was loaded when the reading began. */
    char *modules;
    uint32_t newest_program;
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

static int by_address(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address) ?: !b->name - !a->name;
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
    /* These name the padding in front of each function, and would double the table. */
    if (g_str_has_prefix(name, "__pfx_") || g_str_has_prefix(name, "__cfi_"))
        return;
    name[strcspn(name, "\t\n")] = '\0';
    entry.name = symbols->past_image ? g_string_chunk_insert_const(symbols->names, name)
                                     : g_string_chunk_insert(symbols->names, name);
    symbols->lists_programs |= g_str_has_prefix(name, "bpf_prog_") && symbols->past_image;
    g_array_append_val(symbols->entries, entry);
    if (!symbols->past_image)
        symbols->image_end = entry.address;
}

/* The gaps between BPF programs hold code that is not listed, such as seccomp filters. */
static void add_program_ends(struct kernel_symbols *symbols, uint32_t id)
{
    AUTO_CLOSE int program = bpf_prog_get_fd_by_id(id);
    uint64_t starts[MAX_BPF_FUNCTIONS] = {0};
    uint32_t sizes[MAX_BPF_FUNCTIONS] = {0};
    struct bpf_prog_info info = {.nr_jited_ksyms = MAX_BPF_FUNCTIONS,
                                 .jited_ksyms = (uintptr_t)starts,
                                 .nr_jited_func_lens = MAX_BPF_FUNCTIONS,
                                 .jited_func_lens = (uintptr_t)sizes};
    uint32_t size = sizeof(info);

    if (program < 0 || bpf_obj_get_info_by_fd(program, &info, &size) < 0)
        return;
    for (unsigned i = 0; i < MAX_BPF_FUNCTIONS && starts[i]; i++) {
        struct entry end = {starts[i] + sizes[i], NULL};

        g_array_append_val(symbols->entries, end);
    }
}

static void finish_reading(struct kernel_symbols *symbols)
{
    g_clear_pointer(&symbols->file, fclose);
    for (uint32_t id = 0; symbols->lists_programs && bpf_prog_get_next_id(id, &id) == 0;)
        add_program_ends(symbols, id);
    g_array_sort(symbols->entries, by_address);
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

/* Whether code has been loaded since the last call. */
static bool has_new_code(struct kernel_symbols *symbols)
{
    g_autofree char *modules = symbols->modules;
    uint32_t newest = symbols->newest_program;

    symbols->modules = loaded_modules();
    for (uint32_t id = newest; bpf_prog_get_next_id(id, &id) == 0;)
        symbols->newest_program = id;
    symbols->checked_ns = system__now_ns();
    return newest != symbols->newest_program || g_strcmp0(modules, symbols->modules) != 0;
}

/* Otherwise new code would get the name of its neighbour. */
static void forget_if_outdated(struct kernel_symbols *symbols, uint64_t address)
{
    unsigned kept = 0;

    if (!symbols->opened || symbols->file || !symbols->image_end || address <= symbols->image_end ||
        system__now_ns() < symbols->checked_ns + CHECK_INTERVAL_NS || !has_new_code(symbols))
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
        has_new_code(symbols);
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

static const char *name_in(const GArray *entries, uint64_t address)
{
    unsigned low = 0, high = entries ? entries->len : 0;

    while (low < high) {
        unsigned middle = low + (high - low) / 2;

        if (address_at(entries, middle) > address)
            high = middle;
        else
            low = middle + 1;
    }
    if (low == 0 || address - address_at(entries, low - 1) > MAX_FUNCTION_SIZE)
        return NULL;
    return g_array_index(entries, struct entry, low - 1).name;
}

const char *kernel_symbols__name(struct kernel_symbols *symbols, uint64_t address)
{
    forget_if_outdated(symbols, address);
    kernel_symbols__read_past(symbols, address, SIZE_MAX);
    return name_in(symbols->entries, address) ?: name_in(symbols->earlier, address);
}
