/* Reads the tables through which steps jump to their handlers. */
#include <gelf.h>
#include <string.h>

#include "discover/handlers.h"

#define MAX_ENTRIES 65536

/* gcc calls it dispatch_table.3, and clang Parser_step.dispatch_table. */
static bool is_table(const struct preset *preset, const struct symbol *symbol)
{
    return symbol->kind == SYMBOL_DATA && symbol->size <= MAX_ENTRIES * sizeof(uint64_t) &&
           strstr(symbol->name, preset->dispatch_table);
}

/* In position-independent code, the linker may leave the entries to relocations alone. */
static GHashTable *relocated_words(Elf *elf)
{
    GHashTable *words = g_hash_table_new(NULL, NULL);
    GElf_Shdr header;
    GElf_Rela relocation;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *relocations = elf_getdata(section, NULL);

        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
            if (!GELF_R_SYM(relocation.r_info))
                g_hash_table_insert(words, GSIZE_TO_POINTER(relocation.r_offset),
                                    GSIZE_TO_POINTER(relocation.r_addend));
    }
    return words;
}

static GArray *read_table(const struct binary *binary, const struct symbol *table,
                          GHashTable *relocated)
{
    GArray *entries = g_array_new(false, false, sizeof(uint64_t));
    size_t size = 0;
    const uint8_t *bytes = binary__bytes(binary, table->address, &size);

    if (bytes)
        g_array_append_vals(entries, bytes, MIN(size, table->size) / sizeof(uint64_t));
    for (unsigned i = 0; i < entries->len; i++) {
        void *word =
            g_hash_table_lookup(relocated, GSIZE_TO_POINTER(table->address + i * sizeof(uint64_t)));

        if (word)
            g_array_index(entries, uint64_t, i) = GPOINTER_TO_SIZE(word);
    }
    return entries;
}

GHashTable *dispatch__tables(struct planner *planner)
{
    GHashTable *tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) relocated = NULL;
    size_t count;
    const struct symbol *symbols = binary__symbols(planner->binary, &count);
    uint64_t end = 0;

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->address < end || !is_table(catalog__preset(planner->catalog), symbol))
            continue;
        if (!relocated)
            relocated = relocated_words(binary__elf(planner->binary));
        g_hash_table_insert(tables, GSIZE_TO_POINTER(symbol->address),
                            read_table(planner->binary, symbol, relocated));
        end = symbol->address + symbol->size;
    }
    return tables;
}

const GArray *dispatch__table_of(GHashTable *tables, const struct flow *step)
{
    for (uint32_t i = 0; i < step->count; i++) {
        const struct instruction *instruction = &step->nodes[i].instruction;
        const GArray *table =
            g_hash_table_lookup(tables, GSIZE_TO_POINTER(instruction->reference))
                ?: g_hash_table_lookup(tables, GSIZE_TO_POINTER(instruction->constant));

        if (table)
            return table;
    }
    return NULL;
}
