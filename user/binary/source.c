/*
 * From an address to the inlined functions, files and lines behind it.
 *
 * Units are indexed by their own ranges, since clang writes no .debug_aranges. A unit's scopes are
 * read only when an address falls into it.
 */
#include <dwarf.h>

#include "binary/internal.h"
#include "binary/scopes.h"

/* How many ranges may lie over one address. */
#define MAX_OVERLAP 1024

/* Some code of a unit or of a scope. */
struct span {
    struct address_range range;
    unsigned depth;
    unsigned under; /* 1 + the index of the nearest earlier span that is still open here, or 0 */
    void *owner;
};

struct function_scope {
    Dwarf_Die die;
    struct function_scope *parent; /* what it is inlined into */
};

struct unit {
    Dwarf_Die die;
    GArray *spans; /* of struct function_scope; NULL until first needed */
    GPtrArray *scopes;
};

struct source_index {
    GArray *spans; /* of struct unit */
    GPtrArray *units;
    GStringChunk *texts; /* copies, since the file may change */
};

static void add_spans(GArray *spans, const struct address_range *ranges, size_t count,
                      unsigned depth, void *owner)
{
    for (size_t i = 0; i < count; i++) {
        struct span span = {.range = ranges[i], .depth = depth, .owner = owner};

        g_array_append_val(spans, span);
    }
}

static void link_spans(GArray *spans)
{
    struct span *all = (struct span *)spans->data;

    g_array_sort(spans, sorted__compare);
    for (unsigned i = 0; i < spans->len; i++) {
        unsigned under = i;

        while (under && all[under - 1].range.end <= all[i].range.start)
            under = all[under - 1].under;
        all[i].under = under;
    }
}

/* The owner of the deepest span that holds `address`, or NULL. */
static void *owner_at(GArray *spans, uint64_t address)
{
    const struct span *best = NULL;
    size_t next = sorted__count_up_to(spans, address);

    for (unsigned seen = 0; next && seen < MAX_OVERLAP; seen++) {
        const struct span *span = &g_array_index(spans, struct span, next - 1);

        if (address < span->range.end && (!best || span->depth >= best->depth))
            best = span;
        next = span->under;
    }
    return best ? best->owner : NULL;
}

static void unit__free(void *pointer)
{
    struct unit *unit = pointer;

    g_clear_pointer(&unit->spans, g_array_unref);
    g_clear_pointer(&unit->scopes, g_ptr_array_unref);
    g_free(unit);
}

static struct source_index *source_index__new(struct binary *binary)
{
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct address_range));
    struct source_index *index = g_new0(struct source_index, 1);
    Dwarf_Die die;

    index->spans = g_array_new(false, false, sizeof(struct span));
    index->units = g_ptr_array_new_with_free_func(unit__free);
    index->texts = g_string_chunk_new(4096);
    for (Dwarf_CU *cursor = NULL; scopes__next_unit(binary, &cursor, &die);) {
        struct unit *unit = g_new0(struct unit, 1);

        unit->die = die;
        g_ptr_array_add(index->units, unit);
        scope__append_ranges(binary, &die, g_array_set_size(ranges, 0));
        add_spans(index->spans, (const struct address_range *)ranges->data, ranges->len, 0, unit);
    }
    link_spans(index->spans);
    return index;
}

void source_index__free(struct source_index *index)
{
    if (!index)
        return;
    g_array_unref(index->spans);
    g_ptr_array_unref(index->units);
    g_string_chunk_free(index->texts);
    g_free(index);
}

static void *add_scope(const struct scope *scope, void *context)
{
    struct function_scope *kept = g_new(struct function_scope, 1);
    struct unit *unit = context;

    *kept = (struct function_scope){*scope->die, scope->parent};
    g_ptr_array_add(unit->scopes, kept);
    add_spans(unit->spans, scope->ranges, scope->range_count, scope->depth, kept);
    return kept;
}

static struct unit *unit_at(struct binary *binary, uint64_t address)
{
    struct unit *unit;

    if (!binary__dwarf(binary) || binary__changed(binary__debug_file(binary)))
        return NULL;
    if (!binary->sources)
        binary->sources = source_index__new(binary);
    unit = owner_at(binary->sources->spans, address);
    if (unit && !unit->spans) {
        unit->spans = g_array_new(false, false, sizeof(struct span));
        unit->scopes = g_ptr_array_new_with_free_func(g_free);
        scopes__visit_unit(binary, &unit->die, add_scope, unit);
        link_spans(unit->spans);
    }
    return unit;
}

static const char *keep(struct binary *binary, const char *text)
{
    return text ? g_string_chunk_insert_const(binary->sources->texts, text) : NULL;
}

static const char *full_path(struct binary *binary, struct unit *unit, const char *file)
{
    Dwarf_Attribute attribute;
    const char *folder =
        dwarf_formstring(dwarf_attr_integrate(&unit->die, DW_AT_comp_dir, &attribute));
    g_autofree char *joined = NULL;

    if (file && folder && g_path_is_absolute(folder) && !g_path_is_absolute(file))
        joined = g_build_filename(folder, file, NULL);
    return keep(binary, joined ?: file);
}

static struct source_frame position_at(struct binary *binary, struct unit *unit, uint64_t address)
{
    Dwarf_Line *line = scope__line_at(binary, &unit->die, address);
    int number;

    if (dwarf_lineno(line, &number) < 0)
        return (struct source_frame){0};
    return (struct source_frame){.file = full_path(binary, unit, dwarf_linesrc(line, NULL, NULL)),
                                 .line = number};
}

static struct source_frame call_position(struct binary *binary, struct unit *unit, Dwarf_Die *die)
{
    struct source_frame position = {0};
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word number;

    if (dwarf_formudata(dwarf_attr(die, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        position.file = full_path(binary, unit, dwarf_filesrc(files, number, NULL, NULL));
    if (dwarf_formudata(dwarf_attr(die, DW_AT_call_line, &attribute), &number) == 0)
        position.line = number;
    return position;
}

static const char *name_of(struct binary *binary, struct function_scope *scope)
{
    return scope ? binary__demangle(binary, keep(binary, scope__linkage_name(&scope->die))) : NULL;
}

size_t binary__frames_at(struct binary *binary, uint64_t address, struct source_frame *frames,
                         size_t max)
{
    struct unit *unit = unit_at(binary, address); /* first: finding it may add symbols */
    const struct symbol *symbol = binary__function_at(binary, address);
    struct function_scope *scope = unit ? owner_at(unit->spans, address) : NULL;
    struct source_frame frame =
        unit ? position_at(binary, unit, address) : (struct source_frame){0};
    size_t count = 0;

    for (; scope && scope->parent; scope = scope->parent) {
        frame.name = name_of(binary, scope);
        frame.inlined = true;
        if (count + 1 < max)
            frames[count++] = frame;
        frame = call_position(binary, unit, &scope->die);
    }
    frame.name = symbol ? binary__demangle(binary, symbol->name) : name_of(binary, scope);
    frames[count++] = frame;
    return count;
}
