/* Finds the copies of the catalog's functions, from the symbols and from the debug info. */
#include <dwarf.h>
#include <gelf.h>
#include <string.h>

#include "base/sorted.h"
#include "binary/scopes.h"
#include "discover/planner.h"

#define MAX_DIE_DEPTH 512

/* A function may be both an operation of the preset and a --func match. */
struct match {
    const struct operation *preset, *function;
    bool batch;
};

struct finder {
    struct planner *planner;
    const struct preset *preset;
    GHashTable *actors;     /* the names that follow the spawn prefix */
    GHashTable *matches;    /* struct match, by the address of a name in the debug info */
    GHashTable *by_address; /* the first out-of-line copy at an address, as its index plus 1 */
    bool has_step_name;
};

/* The function and the inlined copy that a debug entry lies in. */
struct within {
    uint64_t function; /* an address in it; 0 outside any code */
    const char *name;
    unsigned depth;
};

/* A name without the endings that compilers add: .constprop.0, .isra.1, .part.2, .cold */
static char *source_name(const char *name)
{
    return g_strndup(name, *name ? 1 + strcspn(name + 1, ".") : 0);
}

bool copies__is_part_of(const struct symbol *symbol, const char *name)
{
    return symbol && name && g_str_has_prefix(symbol->name, name) &&
           symbol->name[strlen(name)] == '.' && strstr(symbol->name, ".part.");
}

static void note_name(struct finder *finder, const char *name)
{
    if (g_str_has_prefix(name, finder->preset->spawn_prefix))
        g_hash_table_add(finder->actors, source_name(name + strlen(finder->preset->spawn_prefix)));
}

static const struct operation *match_preset(struct finder *finder, const char *name, bool *batch)
{
    const struct catalog *catalog = finder->planner->catalog;
    const struct operation *operation = catalog__preset_match(catalog, name, batch);

    if (operation || !g_str_has_suffix(name, finder->preset->step_suffix))
        return operation;
    g_autofree char *actor = g_strndup(name, strlen(name) - strlen(finder->preset->step_suffix));
    finder->has_step_name = true;
    return g_hash_table_contains(finder->actors, actor) ? catalog__with_role(catalog, ROLE_STEP)
                                                        : NULL;
}

/* Fills what `match` still lacks, so that the aliases of a function count once. */
static void match_name(struct finder *finder, const char *linked, bool resolver,
                       struct match *match)
{
    struct catalog *catalog = finder->planner->catalog;
    g_autofree char *name = source_name(linked);
    bool batch;

    if (!match->preset && !resolver)
        match->preset = match_preset(finder, name, &match->batch);
    if (!catalog__has_globs(catalog))
        return;
    const char *demangled =
        g_str_has_prefix(name, "_Z") ? binary__demangle(finder->planner->binary, name) : name;
    if (!catalog__glob_match(catalog, name, demangled, resolver) &&
        !catalog__glob_match(catalog, linked, linked, resolver))
        return;
    /* The preset's own functions are reported anyway. */
    if (!match->function && !resolver && !catalog__preset_match(catalog, name, &batch))
        match->function = catalog__function(catalog, demangled);
    if (match->function && match->function->role != ROLE_FUNCTION)
        match->function = NULL;
}

static void add_copies(struct finder *finder, const struct match *match, struct copy copy)
{
    const struct operation *operations[] = {match->preset, match->function};

    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
        if (!operations[i])
            continue;
        copy.operation = operations[i];
        copy.batch = match->batch && operations[i] == match->preset;
        g_array_ref(copy.ranges);
        g_array_append_val(finder->planner->copies, copy);
    }
}

static void add_function(struct finder *finder, const struct symbol *symbol,
                         const struct match *match)
{
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct address_range));
    struct address_range range = {symbol->address, symbol->address + symbol->size};

    g_array_append_val(ranges, range);
    g_hash_table_insert(finder->by_address, GSIZE_TO_POINTER(symbol->address),
                        GUINT_TO_POINTER(finder->planner->copies->len + 1));
    add_copies(finder, match,
               (struct copy){
                   .clone = strstr(symbol->name, ".isra") || strstr(symbol->name, ".constprop"),
                   .remainder = strstr(symbol->name, ".part.") || landings__cold_stem(symbol->name),
                   .address = symbol->address,
                   .ranges = ranges,
               });
}

static void find_functions(struct finder *finder)
{
    struct binary *binary = finder->planner->binary;
    size_t count;
    const struct symbol *symbols = binary__symbols(binary, &count);
    bool globs = catalog__has_globs(finder->planner->catalog);

    g_array_set_size(finder->planner->copies, 0);
    g_hash_table_remove_all(finder->by_address);
    for (size_t i = 0; i < count;) {
        const struct symbol *first = &symbols[i], *matched = NULL;
        const struct symbol *best = globs ? binary__function_at(binary, first->address) : NULL;
        struct match match = {0};
        bool resolver = false;

        for (size_t j = i; j < count && symbols[j].address == first->address; j++)
            resolver |= symbols[j].kind == SYMBOL_RESOLVER;
        if (best && best->address == first->address && !resolver)
            match_name(finder, best->name, false, &match);
        for (; i < count && symbols[i].address == first->address; i++) {
            if (symbols[i].kind == SYMBOL_DATA)
                continue;
            match_name(finder, symbols[i].name, resolver, &match);
            if (!matched && (match.preset || match.function))
                matched = &symbols[i];
        }
        if (matched)
            add_function(finder, matched, &match);
    }
}

static const char *linked_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute))
               ?: dwarf_diename(die);
}

/* The linker leaves the entries of the code that it discards at addresses outside any function. */
static GArray *live_ranges(struct binary *binary, Dwarf_Die *die)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct address_range));

    scope__append_ranges(binary, die, ranges);
    for (unsigned i = ranges->len; i-- > 0;)
        if (!binary__function_at(binary, g_array_index(ranges, struct address_range, i).start))
            g_array_remove_index(ranges, i);
    return ranges;
}

static void visit_function(struct finder *finder, Dwarf_Die *die, struct within *scope)
{
    struct planner *planner = finder->planner;

    *scope = (struct within){0};
    if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
        return;
    g_autoptr(GArray) ranges = live_ranges(planner->binary, die);

    scope->name = linked_name(die);
    g_array_append_vals(planner->covered, ranges->data, ranges->len);
    for (unsigned i = 0; i < ranges->len; i++) {
        scope->function = g_array_index(ranges, struct address_range, i).start;
        unsigned index = GPOINTER_TO_UINT(
            g_hash_table_lookup(finder->by_address, GSIZE_TO_POINTER(scope->function)));

        if (index) {
            g_array_index(planner->copies, struct copy, index - 1).die = *die;
            g_array_index(planner->copies, struct copy, index - 1).described = true;
        }
    }
}

/* gcc shows the second half of a split function as inlined at the function's own declaration. */
static bool is_second_half(Dwarf_Die *die, const char *name, const struct within *scope)
{
    Dwarf_Attribute attribute;
    Dwarf_Word call_line = 0;
    int line = 0;

    dwarf_formudata(dwarf_attr(die, DW_AT_call_line, &attribute), &call_line);
    dwarf_decl_line(die, &line);
    return g_strcmp0(scope->name, name) == 0 && (!call_line || call_line == (Dwarf_Word)line);
}

static void visit_inlined(struct finder *finder, Dwarf_Die *die, struct within *scope)
{
    const char *name = linked_name(die);

    if (!name || !scope->function)
        return;
    struct match *match = g_hash_table_lookup(finder->matches, name);
    if (!match) {
        match = g_new0(struct match, 1);
        match_name(finder, name, false, match);
        g_hash_table_insert(finder->matches, (void *)name, match);
    }
    scope->depth++;
    if (match->preset || match->function) {
        g_autoptr(GArray) ranges = live_ranges(finder->planner->binary, die);

        add_copies(finder, match,
                   (struct copy){
                       .inlined = true,
                       .remainder = is_second_half(die, name, scope),
                       .described = true,
                       .depth = scope->depth,
                       .address = ranges->len ? g_array_index(ranges, struct address_range, 0).start
                                              : scope->function,
                       .ranges = ranges,
                       .die = *die,
                   });
    }
    scope->name = name;
}

static void visit_children(struct finder *finder, Dwarf_Die *parent, struct within outer,
                           unsigned level)
{
    Dwarf_Die die;

    if (level > MAX_DIE_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        struct within scope = outer;
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_subprogram)
            visit_function(finder, &die, &scope);
        else if (tag == DW_TAG_inlined_subroutine)
            visit_inlined(finder, &die, &scope);
        else if (tag != DW_TAG_lexical_block && tag != DW_TAG_namespace && !scope.function)
            continue;
        visit_children(finder, &die, scope, level + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void visit_units(struct finder *finder)
{
    Dwarf_Die unit;

    for (Dwarf_CU *at = NULL; scopes__next_unit(finder->planner->binary, &at, &unit);)
        visit_children(finder, &unit, (struct within){0}, 0);
    g_array_sort(finder->planner->covered, sorted__compare);
}

/* The strings of the debug info in the file itself. `packed` tells if they are compressed. */
static Elf_Data *own_strings(Elf *elf, bool *packed)
{
    size_t names;
    GElf_Shdr header;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            g_strcmp0(elf_strptr(elf, names, header.sh_name), ".debug_str") == 0) {
            *packed = header.sh_flags & SHF_COMPRESSED;
            return elf_getdata(section, NULL);
        }
    return NULL;
}

static bool mentions(const Elf_Data *strings, const char *name)
{
    return name && strings->d_buf &&
           memmem(strings->d_buf, strings->d_size, name, strlen(name) + 1);
}

/* Walking the debug info is slow, and opening a separate file for it is slower. */
static bool debug_info_may_pay(const struct finder *finder)
{
    bool packed = false;
    const Elf_Data *strings = own_strings(binary__debug_elf(finder->planner->binary), &packed);

    if (finder->planner->copies->len)
        return true;
    if (!strings)
        return false;
    if (finder->has_step_name || catalog__has_globs(finder->planner->catalog))
        return true;
    for (size_t i = 0; !packed && i < finder->preset->count; i++) {
        const struct preset_operation *row = &finder->preset->operations[i];

        if (row->role != ROLE_SEND &&
            (mentions(strings, row->function) || mentions(strings, row->batch_function)))
            return true;
    }
    return false;
}

/* Link-time optimisation inlines the spawn functions, and leaves their names only here. */
static void note_debug_names(struct finder *finder, Dwarf *dwarf)
{
    unsigned known = g_hash_table_size(finder->actors);
    const char *name;
    size_t length;

    for (; dwarf; dwarf = dwarf_getalt(dwarf))
        for (Dwarf_Off at = 0; (name = dwarf_getstring(dwarf, at, &length)); at += length + 1)
            note_name(finder, name);
    if (g_hash_table_size(finder->actors) > known)
        find_functions(finder);
}

static void find_by_symbols(struct finder *finder)
{
    size_t count;
    const struct symbol *symbols = binary__symbols(finder->planner->binary, &count);

    for (size_t i = 0; i < count; i++)
        note_name(finder, symbols[i].name);
    find_functions(finder);
}

static void note_unpaired_copies(struct finder *finder)
{
    g_autoptr(GHashTable) set = binary__unpaired_copies(finder->planner->binary);
    g_autoptr(GList) names = g_hash_table_get_keys(set);

    for (const GList *name = names; name; name = name->next)
        note_name(finder, name->data);
    if (names)
        find_functions(finder); /* a step's spawn function may be among them */
    for (const GList *name = names; name; name = name->next) {
        struct match match = {0};

        match_name(finder, name->data, false, &match);
        differences__add_gap(finder->planner, match.preset);
        differences__add_gap(finder->planner, match.function);
    }
}

void copies__find(struct planner *planner)
{
    g_autoptr(GHashTable) actors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) matches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
    struct finder finder = {planner, catalog__preset(planner->catalog), actors, matches, by_address,
                            false};

    find_by_symbols(&finder);
    /* Only now is the debug file of a stripped library worth its time. */
    if (!binary__has_full_symbols(planner->binary) &&
        (planner->copies->len || catalog__has_globs(planner->catalog))) {
        binary__find_debug_file(planner->binary);
        find_by_symbols(&finder);
    }
    note_unpaired_copies(&finder);

    Dwarf *dwarf = debug_info_may_pay(&finder) ? binary__dwarf(planner->binary) : NULL;
    if (!dwarf)
        return;
    if (finder.has_step_name)
        note_debug_names(&finder, dwarf);
    /* A step's name alone, such as sqlite3_step, is no reason to go on. */
    finder.has_step_name = false;
    if (debug_info_may_pay(&finder))
        visit_units(&finder);
}

bool copies__described_at(const struct planner *planner, uint64_t address)
{
    const GArray *covered = planner->covered;
    size_t above =
        sorted__first_from(covered->data, covered->len, sizeof(struct address_range), address + 1);

    return above > 0 && address < g_array_index(covered, struct address_range, above - 1).end;
}
