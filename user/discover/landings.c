/* Indexes a binary's code pointers, exception landing pads and cold pieces. */
#include "discover/landings.h"

#include <dwarf.h>
#include <gelf.h>
#include <string.h>

#include "base/sorted.h"
#include "binary/cursor.h"

struct landings {
    struct binary *binary;
    GArray *pointers, *pads; /* uint64_t, sorted */
    GArray *jumps;           /* of jumps__index */
    bool pads_unreadable;
    GHashTable *families;
};

struct landings *landings__new(struct binary *binary)
{
    struct landings *landings = g_new0(struct landings, 1);

    landings->binary = binary;
    return landings;
}

void landings__free(struct landings *landings)
{
    if (!landings)
        return;
    g_clear_pointer(&landings->pointers, g_array_unref);
    g_clear_pointer(&landings->jumps, g_array_unref);
    g_clear_pointer(&landings->pads, g_array_unref);
    g_clear_pointer(&landings->families, g_hash_table_unref);
    g_free(landings);
}

struct binary *landings__binary(const struct landings *landings)
{
    return landings->binary;
}

static void copy_range(const GArray *sorted, uint64_t start, uint64_t end, GArray *out)
{
    size_t first = sorted__first_from(sorted->data, sorted->len, sizeof(uint64_t), start);
    size_t last = sorted__first_from(sorted->data, sorted->len, sizeof(uint64_t), end);

    if (last > first)
        g_array_append_vals(out, &g_array_index(sorted, uint64_t, first), last - first);
}

/*
 * Takes every aligned word of the loaded data for a pointer. That covers absolute tables, the
 * addends of relocations, and packed relocations, which keep the addend in place.
 */
static void find_pointers(struct landings *landings)
{
    Elf *elf = binary__elf(landings->binary);
    uint64_t low, high;
    GElf_Shdr header;

    landings->pointers = g_array_new(false, false, sizeof(uint64_t));
    binary__extent(landings->binary, &low, &high);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) != SHF_ALLOC ||
            (header.sh_type != SHT_PROGBITS && header.sh_type != SHT_RELA))
            continue;
        size_t size = 0;
        const uint8_t *bytes = binary__bytes(landings->binary, header.sh_addr, &size);

        if (!bytes)
            continue;
        size = MIN(size, header.sh_size);
        for (size_t at = -header.sh_addr % 8; at + 8 <= size; at += 8) {
            uint64_t word;

            memcpy(&word, bytes + at, sizeof(word));
            if (word > low && word < high)
                g_array_append_val(landings->pointers, word);
        }
    }
    g_array_sort(landings->pointers, sorted__compare);
}

void landings__pointed_to(struct landings *landings, uint64_t start, uint64_t end, GArray *out)
{
    if (!landings->pointers)
        find_pointers(landings);
    copy_range(landings->pointers, start, end, out);
}

void landings__jumps(struct landings *landings, uint64_t start, uint64_t end, GArray *out)
{
    if (!landings->jumps)
        landings->jumps = jumps__index(landings->binary);
    jumps__into(landings->binary, landings->jumps, start, end, out);
}

/*
 * Reads the DW_EH_PE encodings, for which libdw has no public call. `shift` turns a pointer to the
 * bytes into their address in the binary.
 */
static uint64_t read_encoded(struct cursor *cursor, uint64_t shift, unsigned encoding)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? (uintptr_t)cursor->at + shift : 0;
    uint64_t value = 0;

    switch (encoding & 0x6f) {
    case DW_EH_PE_uleb128:
        value = cursor__leb128(cursor, false);
        break;
    case DW_EH_PE_udata4:
        value = cursor__unsigned(cursor, 4);
        break;
    case DW_EH_PE_sdata4:
        value = cursor__signed(cursor, 4);
        break;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        value = cursor__unsigned(cursor, 8);
        break;
    default:
        cursor->overrun = true;
    }
    return value ? base + value : 0;
}

/* Adds the pads in the call-site table of the language-specific data area at `address`. */
static bool read_lsda(struct landings *landings, uint64_t address, uint64_t base)
{
    size_t size;
    const uint8_t *bytes = binary__bytes(landings->binary, address, &size);

    if (!bytes)
        return false;
    struct cursor cursor = {bytes, bytes + size, false};
    uint64_t shift = address - (uintptr_t)bytes;
    unsigned encoding = cursor__unsigned(&cursor, 1);

    if (encoding != DW_EH_PE_omit)
        base = read_encoded(&cursor, shift, encoding);
    if (cursor__unsigned(&cursor, 1) != DW_EH_PE_omit)
        cursor__leb128(&cursor, false); /* the offset of the type table */
    encoding = cursor__unsigned(&cursor, 1);
    uint64_t length = cursor__leb128(&cursor, false);

    /* A pad takes four bytes or more, so more pads than this means tables that overlap. */
    uint64_t low, high;
    binary__extent(landings->binary, &low, &high);
    if (length > (size_t)(cursor.end - cursor.at) || landings->pads->len > (high - low) / 4)
        return false;
    cursor.end = cursor.at + length;
    while (!cursor.overrun && cursor.at < cursor.end) {
        read_encoded(&cursor, shift, encoding); /* the start and the length of the calls */
        read_encoded(&cursor, shift, encoding);
        uint64_t offset = read_encoded(&cursor, shift, encoding), pad = base + offset;

        cursor__leb128(&cursor, false); /* the action */
        if (offset)
            g_array_append_val(landings->pads, pad);
    }
    return !cursor.overrun;
}

static bool read_fde(struct landings *landings, const Dwarf_CIE *cie, struct cursor fde,
                     uint64_t shift)
{
    if (cie->augmentation[0] != 'z' || !strchr(cie->augmentation, 'L'))
        return true;
    struct cursor data = {cie->augmentation_data,
                          cie->augmentation_data + cie->augmentation_data_size, false};
    unsigned code_encoding = DW_EH_PE_absptr, lsda_encoding = DW_EH_PE_omit;

    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'P')
            read_encoded(&data, 0, cursor__unsigned(&data, 1));
        else if (*letter == 'L')
            lsda_encoding = cursor__unsigned(&data, 1);
        else if (*letter == 'R')
            code_encoding = cursor__unsigned(&data, 1);
    }
    if (lsda_encoding == DW_EH_PE_omit)
        return !data.overrun;
    uint64_t start = read_encoded(&fde, shift, code_encoding);

    read_encoded(&fde, shift, code_encoding); /* the length of the code, then of the augmentation */
    cursor__leb128(&fde, false);
    uint64_t lsda = read_encoded(&fde, shift, lsda_encoding);
    return !data.overrun && !fde.overrun && (!lsda || read_lsda(landings, lsda, start));
}

static bool read_frames(struct landings *landings, Elf_Data *data, uint64_t address)
{
    const unsigned char *ident = (unsigned char *)elf_getident(binary__elf(landings->binary), NULL);
    Dwarf_CFI_Entry entry, cie;
    Dwarf_Off offset = 0, unused;
    int status;

    if (!data || !data->d_buf)
        return false;
    while ((status = dwarf_next_cfi(ident, data, true, offset, &offset, &entry)) == 0) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        struct cursor fde = {entry.fde.start, entry.fde.end, false};

        if (dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &cie) != 0 ||
            !dwarf_cfi_cie_p(&cie) ||
            !read_fde(landings, &cie.cie, fde, address - (uintptr_t)data->d_buf))
            return false;
    }
    return status > 0;
}

static void find_pads(struct landings *landings)
{
    Elf *elf = binary__elf(landings->binary);
    size_t names;
    GElf_Shdr header;

    landings->pads = g_array_new(false, false, sizeof(uint64_t));
    landings->pads_unreadable = elf_getshdrstrndx(elf, &names) != 0 || names == SHN_UNDEF;
    for (Elf_Scn *section = NULL;
         !landings->pads_unreadable && (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            g_strcmp0(elf_strptr(elf, names, header.sh_name), ".eh_frame") == 0)
            landings->pads_unreadable =
                !read_frames(landings, elf_rawdata(section, NULL), header.sh_addr);
    }
    g_array_sort(landings->pads, sorted__compare);
}

bool landings__pads(struct landings *landings, uint64_t start, uint64_t end, GArray *out)
{
    if (!landings->pads)
        find_pads(landings);
    copy_range(landings->pads, start, end, out);
    return !landings->pads_unreadable;
}

size_t landings__cold_stem(const char *name)
{
    const char *ending = g_strrstr(name, ".cold");

    if (!ending)
        return 0;
    const char *rest = ending + strlen(".cold");
    return rest[strspn(rest, ".0123456789")] ? 0 : ending - name;
}

static void find_families(struct landings *landings)
{
    size_t count;
    const struct symbol *symbols = binary__symbols(landings->binary, &count);
    GHashTable *families =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);

    for (size_t i = 0; i < count; i++) {
        size_t stem = landings__cold_stem(symbols[i].name);

        if (stem)
            g_hash_table_insert(families, g_strndup(symbols[i].name, stem), g_ptr_array_new());
    }
    for (size_t i = 0; i < count; i++) {
        size_t stem = landings__cold_stem(symbols[i].name);
        g_autofree char *parent = stem ? g_strndup(symbols[i].name, stem) : NULL;
        GPtrArray *family = g_hash_table_lookup(families, parent ? parent : symbols[i].name);

        if (family && symbols[i].kind != SYMBOL_DATA)
            g_ptr_array_add(family, (void *)&symbols[i]);
    }
    landings->families = families;
}

const GPtrArray *landings__family(struct landings *landings, const char *name)
{
    if (!landings->families)
        find_families(landings);
    return g_hash_table_lookup(landings->families, name);
}
