/* Names the entries of the PLT, which have no symbols, after the slot that each jumps through. */
#include "arch/instruction.h"
#include "binary/internal.h"

#define MAX_NAME 4096

static const char *const plt_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
/* A static program has only one of the last two. */
static const char *const relocation_sections[] = {".rela.dyn", ".rela.plt", ".rela.iplt"};

static void clear_entry(void *entry)
{
    g_free((char *)((struct symbol *)entry)->name);
}

/* Adds a nameless entry for each indirect jump. `slots` maps its slot to the entry's address. */
static void find_entries(struct binary *binary, const GElf_Shdr *section, GHashTable *slots)
{
    struct instruction instruction;
    uint64_t start = section->sh_addr;
    size_t size, first = binary->plt->len;
    const uint8_t *code = binary__bytes(binary, start, &size);

    size = MIN(size, section->sh_size);
    for (size_t at = 0; at < size && instruction__decode(&instruction, code + at, size - at,
                                                         section->sh_addr + at);
         at += instruction.length) {
        if (instruction.flow == FLOW_JUMP && instruction.reference) {
            struct symbol entry = {.address = start, .size = section->sh_addr + size - start};
            struct symbol *all = (struct symbol *)binary->plt->data;

            if (binary->plt->len > first)
                all[binary->plt->len - 1].size = start - all[binary->plt->len - 1].address;
            g_array_append_val(binary->plt, entry);
            g_hash_table_insert(slots, GSIZE_TO_POINTER(instruction.reference),
                                GSIZE_TO_POINTER(start));
        }
        /* An entry starts with its jump, or with what leads straight up to it. */
        if (instruction.flow != FLOW_NEXT || instruction.traits & TRAIT_PADDING)
            start = instruction.address + instruction.length;
    }
}

static struct symbol *entry_at(GArray *plt, uint64_t address)
{
    size_t after = sorted__count_up_to(plt, address);
    struct symbol *entry = after ? &g_array_index(plt, struct symbol, after - 1) : NULL;

    return entry && address - entry->address < entry->size ? entry : NULL;
}

static const char *target_name(struct binary *binary, size_t table, const GElf_Rela *relocation)
{
    Elf_Scn *section = elf_getscn(binary->elf, table);
    const struct symbol *resolver;
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!GELF_R_SYM(relocation->r_info)) {
        resolver = binary__function_at(binary, relocation->r_addend);
        return resolver ? resolver->name : NULL;
    }
    if (!gelf_getshdr(section, &header) ||
        !gelf_getsym(elf_getdata(section, NULL), GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(binary->elf, header.sh_link, symbol.st_name);
}

static void name_entries(struct binary *binary, const char *section_name, GHashTable *slots)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(binary__section(binary, section_name, &header), NULL);
    GElf_Rela relocation;

    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        void *address = g_hash_table_lookup(slots, GSIZE_TO_POINTER(relocation.r_offset));
        struct symbol *entry = address ? entry_at(binary->plt, GPOINTER_TO_SIZE(address)) : NULL;
        const char *name =
            entry && !entry->name ? target_name(binary, header.sh_link, &relocation) : NULL;

        if (name)
            entry->name = g_strdup_printf("%.*s@plt", MAX_NAME, name);
    }
}

static void read_plt(struct binary *binary)
{
    g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);
    GElf_Shdr header;

    binary->plt = g_array_new(false, false, sizeof(struct symbol));
    g_array_set_clear_func(binary->plt, clear_entry);
    if (binary__changed(binary))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(plt_sections); i++)
        if (binary__section(binary, plt_sections[i], &header))
            find_entries(binary, &header, slots);
    g_array_sort(binary->plt, sorted__compare);
    for (size_t i = 0; i < G_N_ELEMENTS(relocation_sections); i++)
        name_entries(binary, relocation_sections[i], slots);
}

const struct symbol *binary__plt_entry_at(struct binary *binary, uint64_t address)
{
    const struct symbol *entry;

    if (!binary->plt)
        read_plt(binary);
    entry = entry_at(binary->plt, address);
    return entry && entry->name ? entry : NULL;
}
