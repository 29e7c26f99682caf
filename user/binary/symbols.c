/* The symbols of .symtab and .dynsym, as one table. */
#include "binary/internal.h"
#include "binary/twin.h"

/* Names may overlap in the file, so without a limit their total could grow as its square. */
#define MAX_NAME 65536
#define MAX_NAME_BYTES_PER_FILE_BYTE 8
/* How many functions may lie inside another before it is overlooked. */
#define MAX_NESTED 16

struct symbol_table {
    GArray *symbols;     /* struct symbol, by address; of aliases the best comes first */
    GArray *functions;   /* struct function, by address */
    GStringChunk *names; /* copies, since the file may change */
    GHashTable *by_name; /* built on first use */
    GPtrArray *imports;
    size_t room_for_names;
    bool full;
    bool outdated;
    struct symbol_table *earlier; /* kept, because its symbols have been handed out */
};

struct function {
    uint64_t address;
    unsigned symbol;
};

/* A symbol, with what is needed only while the table is built. */
struct candidate {
    struct symbol symbol;
    uint64_t section_end;
    bool local;
    bool label; /* in code, but without a type */
};

static const char *keep_name(struct symbol_table *table, const Elf_Data *strings, size_t offset)
{
    const char *name, *version;
    size_t length;

    if (offset >= strings->d_size || !table->room_for_names)
        return NULL;
    name = (const char *)strings->d_buf + offset;
    length = strnlen(name, MIN(strings->d_size - offset, MAX_NAME));
    table->room_for_names -= MIN(length, table->room_for_names);
    version = memchr(name, '@', length);
    if (version)
        length = version - name;
    return length ? g_string_chunk_insert_len(table->names, name, length) : NULL;
}

static bool classify(Elf *elf, const GElf_Sym *raw, size_t section, struct candidate *out)
{
    int type = GELF_ST_TYPE(raw->st_info);
    GElf_Shdr header;
    bool code;

    if (type == STT_SECTION || type == STT_FILE || type == STT_TLS ||
        !gelf_getshdr(elf_getscn(elf, section), &header) || !(header.sh_flags & SHF_ALLOC))
        return false;
    code = header.sh_flags & SHF_EXECINSTR;
    *out = (struct candidate){
        .symbol = {.address = raw->st_value, .size = raw->st_size, .kind = SYMBOL_DATA},
        .section_end = header.sh_addr + header.sh_size,
        .local = GELF_ST_BIND(raw->st_info) == STB_LOCAL,
        .label = code && type == STT_NOTYPE,
    };
    if (type == STT_GNU_IFUNC)
        out->symbol.kind = SYMBOL_RESOLVER;
    else if (type == STT_FUNC ||
             (out->label && raw->st_value < out->section_end && raw->st_value >= header.sh_addr))
        out->symbol.kind = SYMBOL_FUNCTION;
    return true;
}

static Elf_Scn *section_of_type(Elf *elf, unsigned type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

/* Returns whether `file` has such a section. */
static bool read_section(struct symbol_table *table, const struct binary *file,
                         const struct twin *twin, unsigned type, GArray *candidates)
{
    GElf_Shdr header = {0};
    Elf_Data *indexes = elf_getdata(section_of_type(file->elf, SHT_SYMTAB_SHNDX, &header), NULL);
    Elf_Data *data = elf_getdata(section_of_type(file->elf, type, &header), NULL);
    Elf_Data *strings = data ? elf_getdata(elf_getscn(file->elf, header.sh_link), NULL) : NULL;
    Elf32_Word big_index;
    GElf_Sym raw;

    if (!strings || !strings->d_buf || binary__changed(file))
        return false;
    table->room_for_names = MAX_NAME_BYTES_PER_FILE_BYTE * file->image.size;
    for (int i = 1;
         gelf_getsymshndx(data, type == SHT_SYMTAB ? indexes : NULL, i, &raw, &big_index); i++) {
        const char *name = keep_name(table, strings, raw.st_name);
        size_t section = raw.st_shndx < SHN_LORESERVE ? raw.st_shndx : big_index;
        struct candidate candidate;

        if (name && raw.st_shndx == SHN_UNDEF) {
            g_ptr_array_add(table->imports, (char *)name);
        } else if (name && classify(file->elf, &raw, section, &candidate) &&
                   (!twin || twin__move_symbol(twin, &candidate.symbol))) {
            candidate.section_end += candidate.symbol.address - raw.st_value;
            candidate.symbol.name = name;
            g_array_append_val(candidates, candidate);
        }
    }
    return true;
}

/* Of aliases, prefers the name that a programmer would have called: read, not __libc_read. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    const char *a_name = a->symbol.name, *b_name = b->symbol.name;
    int order = sorted__compare(a, b);

    order = order ?: (int)a->symbol.kind - (int)b->symbol.kind;
    order = order ?: a->label - b->label;
    /* Or the vDSO's functions would pass for their wrappers in the C library. */
    order = order ?: !strncmp(b_name, "__vdso_", 7) - !strncmp(a_name, "__vdso_", 7);
    order = order ?: (int)strspn(a_name, "_") - (int)strspn(b_name, "_");
    order = order ?: a->local - b->local;
    order = order ?: (int)strlen(a_name) - (int)strlen(b_name);
    return order ?: strcmp(a_name, b_name);
}

/* `aliases` share an address, and the next symbol is at `next`. */
static uint64_t guess_size(struct binary *binary, const struct candidate *aliases, size_t count,
                           uint64_t next)
{
    uint64_t address = aliases->symbol.address, end;
    struct address_range range;

    for (size_t i = 0; i < count; i++)
        if (aliases[i].symbol.size)
            return aliases[i].symbol.size;
    binary__described_range(binary, address, &range);
    end = MIN(MIN(next, range.end), aliases->section_end);
    return end > address ? end - address : 0;
}

/* `covered` is where the functions so far end. */
static void add_aliases(struct symbol_table *table, const struct candidate *aliases, size_t count,
                        uint64_t size, uint64_t *covered)
{
    struct function function = {aliases->symbol.address, table->symbols->len};
    bool inside = function.address < *covered;

    for (size_t i = 0; i < count; i++) {
        struct symbol symbol = aliases[i].symbol;

        if (i && strcmp(symbol.name, aliases[i - 1].symbol.name) == 0)
            continue; /* it is in both sections */
        if (inside && aliases[i].label)
            continue; /* a place in a function, not a function */
        if (!symbol.size && symbol.kind != SYMBOL_DATA)
            symbol.size = size;
        g_array_append_val(table->symbols, symbol);
    }
    if (table->symbols->len > function.symbol &&
        g_array_index(table->symbols, struct symbol, function.symbol).kind != SYMBOL_DATA) {
        g_array_append_val(table->functions, function);
        *covered = MAX(*covered, function.address + size);
    }
}

static void add_candidates(struct binary *binary, struct symbol_table *table, GArray *candidates)
{
    const struct candidate *all = (const struct candidate *)candidates->data;
    uint64_t covered = 0;

    g_array_sort(candidates, compare_candidates);
    for (size_t first = 0, end = 0; first < candidates->len; first = end) {
        uint64_t size = 0;

        while (end < candidates->len && all[end].symbol.address == all[first].symbol.address)
            end++;
        if (all[first].symbol.kind != SYMBOL_DATA)
            size = guess_size(binary, all + first, end - first,
                              end < candidates->len ? all[end].symbol.address : UINT64_MAX);
        add_aliases(table, all + first, end - first, size, &covered);
    }
}

static void read_mini_debug(struct symbol_table *table, const struct binary *binary,
                            GArray *candidates)
{
    struct binary *mini = binary__open_mini_debug(binary);

    if (mini)
        read_section(table, mini, NULL, SHT_SYMTAB, candidates);
    binary__unref(mini);
}

static struct symbol_table *table_of(struct binary *binary)
{
    g_autoptr(GArray) candidates = NULL;
    struct symbol_table *table = binary->symbols;
    struct binary *file;

    if (table && !table->outdated)
        return table;
    file = binary__has_own_symbols(binary) ? binary : binary__debug_file(binary);
    table = g_new0(struct symbol_table, 1);
    table->earlier = binary->symbols;
    binary->symbols = table;
    table->symbols = g_array_new(false, false, sizeof(struct symbol));
    table->functions = g_array_new(false, false, sizeof(struct function));
    table->names = g_string_chunk_new(4096);
    table->imports = g_ptr_array_new();
    candidates = g_array_new(false, false, sizeof(struct candidate));
    table->full = read_section(table, file, file == binary ? NULL : binary->debug.twin, SHT_SYMTAB,
                               candidates);
    if (!table->full)
        read_mini_debug(table, binary, candidates);
    read_section(table, binary, NULL, SHT_DYNSYM, candidates);
    add_candidates(binary, table, candidates);
    return table;
}

void binary__renew_symbols(struct binary *binary)
{
    if (binary->symbols)
        binary->symbols->outdated = true;
}

void symbol_table__free(struct symbol_table *table)
{
    if (!table)
        return;
    symbol_table__free(table->earlier);
    g_array_unref(table->symbols);
    g_array_unref(table->functions);
    g_string_chunk_free(table->names);
    g_clear_pointer(&table->by_name, g_hash_table_unref);
    g_ptr_array_unref(table->imports);
    g_free(table);
}

const struct symbol *binary__symbols(struct binary *binary, size_t *count)
{
    GArray *symbols = table_of(binary)->symbols;

    *count = symbols->len;
    return (const struct symbol *)symbols->data;
}

const struct symbol *binary__symbol_named(struct binary *binary, const char *name)
{
    struct symbol_table *table = table_of(binary);

    if (!table->by_name) {
        table->by_name = g_hash_table_new(g_str_hash, g_str_equal);
        for (unsigned i = table->symbols->len; i-- > 0;) {
            struct symbol *symbol = &g_array_index(table->symbols, struct symbol, i);

            g_hash_table_insert(table->by_name, (char *)symbol->name, symbol);
        }
    }
    return g_hash_table_lookup(table->by_name, name);
}

const struct symbol *binary__function_at(struct binary *binary, uint64_t address)
{
    struct symbol_table *table = table_of(binary);
    size_t after = sorted__count_up_to(table->functions, address);

    for (size_t back = 1; back <= MIN(after, MAX_NESTED); back++) {
        unsigned index = g_array_index(table->functions, struct function, after - back).symbol;
        const struct symbol *symbol = &g_array_index(table->symbols, struct symbol, index);

        if (address - symbol->address < symbol->size)
            return symbol;
    }
    return binary__plt_entry_at(binary, address);
}

bool binary__has_full_symbols(struct binary *binary)
{
    return table_of(binary)->full;
}

bool binary__has_own_symbols(const struct binary *binary)
{
    GElf_Shdr header;

    return section_of_type(binary->elf, SHT_SYMTAB, &header);
}

bool binary__imports_any(struct binary *binary, const char *const *names)
{
    GPtrArray *imports = table_of(binary)->imports;

    for (unsigned i = 0; i < imports->len; i++)
        if (g_strv_contains(names, imports->pdata[i]))
            return true;
    return false;
}
