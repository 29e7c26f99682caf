/* Finds the entries of the unwind tables, and the stretches of code that they describe. */
#include <dwarf.h>

#include "binary/frame_table.h"
#include "binary/internal.h"

#define FORMAT_MASK 0x0f
#define MAX_UNPACKED_TABLE (1UL << 30)
/* Version 1, with the encodings that every linker uses. */
#define USUAL_HEADER "\x01\x1b\x03\x3b"

struct indexed_entry {
    struct address_range range;
    uint64_t offset;
};

/* A pair of .eh_frame_hdr's search table. Both are relative to the header. */
struct header_pair {
    int32_t start, entry;
};

struct frame_section {
    Elf_Data data;
    bool for_exceptions; /* .eh_frame */
    uint64_t address;
    const uint8_t *pairs; /* the linker's index, or NULL */
    size_t pair_count;
    GArray *index; /* struct indexed_entry: our own, built if it is needed */
};

struct frame_tables {
    struct frame_section exceptions, debug;
    const struct binary *debug_file; /* that `debug` was looked for in */
};

/* 0 for the variable-length formats, which no toolchain uses for addresses. */
static size_t encoded_size(uint8_t encoding)
{
    switch (encoding & FORMAT_MASK & ~DW_EH_PE_signed) {
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
    return encoding & DW_EH_PE_signed ? cursor__signed(cursor, encoded_size(encoding))
                                      : cursor__unsigned(cursor, encoded_size(encoding));
}

/* Each letter of the augmentation but the first may own some data; 'R' owns the encoding. */
static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    size_t at = 0;

    for (const char *letter = cie->augmentation; *letter && at < cie->augmentation_data_size;
         letter++) {
        if (*letter == 'R')
            return cie->augmentation_data[at];
        if (*letter == 'P')
            at += encoded_size(cie->augmentation_data[at]);
        if (*letter == 'P' || *letter == 'L')
            at++;
    }
    return DW_EH_PE_absptr;
}

static bool read_raw(const struct binary *binary, struct frame_section *section, uint64_t offset,
                     Dwarf_Off *next, Dwarf_CFI_Entry *raw)
{
    return offset < section->data.d_size &&
           dwarf_next_cfi(binary->image.bytes, &section->data, section->for_exceptions, offset,
                          next, raw) == 0 &&
           *next > offset;
}

static bool complete(const struct binary *binary, struct frame_section *section,
                     const Dwarf_CFI_Entry *raw, struct frame_entry *entry)
{
    struct cursor *cursor = &entry->program;
    Dwarf_CFI_Entry common;
    Dwarf_Off next;
    uint8_t encoding;

    if (dwarf_cfi_cie_p(raw) || !read_raw(binary, section, raw->fde.CIE_pointer, &next, &common) ||
        !dwarf_cfi_cie_p(&common))
        return false;
    entry->common = common.cie;
    encoding = address_encoding(&common.cie);
    *cursor = (struct cursor){raw->fde.start, raw->fde.end, false};
    entry->range.start = read_encoded(cursor, encoding);
    if (encoding & DW_EH_PE_pcrel)
        entry->range.start += section->address + (raw->fde.start - (uint8_t *)section->data.d_buf);
    entry->range.end = entry->range.start + read_encoded(cursor, encoding);
    if (common.cie.augmentation[0] == 'z')
        cursor__skip(cursor, cursor__leb128(cursor, false));
    return !cursor->overrun && entry->range.start < entry->range.end;
}

static GArray *index_of(const struct binary *binary, struct frame_section *section)
{
    struct frame_entry entry;
    Dwarf_CFI_Entry raw;

    if (section->index)
        return section->index;
    section->index = g_array_new(false, false, sizeof(struct indexed_entry));
    for (Dwarf_Off at = 0, next; read_raw(binary, section, at, &next, &raw); at = next)
        if (complete(binary, section, &raw, &entry))
            g_array_append_vals(section->index, &(struct indexed_entry){entry.range, at}, 1);
    g_array_sort(section->index, sorted__compare);
    return section->index;
}

/* The header leads to the table even in a file without sections. */
static void read_header(const struct binary *binary, struct frame_section *section)
{
    size_t size;
    const uint8_t *header = binary__bytes(binary, binary->frame_header, &size);
    struct cursor cursor;

    if (!binary->frame_header || size < 4 || memcmp(header, USUAL_HEADER, 4) != 0)
        return;
    cursor = (struct cursor){header + 4, header + size, false};
    section->address = binary->frame_header + 4 + cursor__signed(&cursor, 4);
    section->pair_count = cursor__unsigned(&cursor, 4);
    section->pairs = cursor__skip(&cursor, section->pair_count * sizeof(struct header_pair));
    section->data.d_buf = (void *)binary__bytes(binary, section->address, &section->data.d_size);
}

static struct frame_section *exception_table(struct binary *binary)
{
    struct frame_section *section;
    GElf_Shdr header;
    Elf_Data *data;

    if (binary->frame_tables)
        return &binary->frame_tables->exceptions;
    binary->frame_tables = g_new0(struct frame_tables, 1);
    section = &binary->frame_tables->exceptions;
    section->for_exceptions = true;
    read_header(binary, section);
    data = elf_rawdata(binary__section(binary, ".eh_frame", &header), NULL);
    if (data && data->d_buf) {
        section->data = *data;
        section->address = header.sh_addr;
    }
    return section;
}

/* A library's debug file may be found late. A twin's addresses are not ours. */
static struct frame_section *debug_table(struct binary *binary)
{
    struct frame_tables *tables = binary->frame_tables;
    const struct binary *file = binary__debug_file(binary);
    GElf_Shdr header;
    GElf_Chdr packed;
    Elf_Scn *section;
    Elf_Data *data;

    if (tables->debug.data.d_buf || tables->debug_file == file || binary->debug.twin)
        return &tables->debug;
    tables->debug_file = file;
    section = binary__section(file, ".debug_frame", &header);
    if (!section || (gelf_getchdr(section, &packed) &&
                     (packed.ch_size > MAX_UNPACKED_TABLE || elf_compress(section, 0, 0) < 0)))
        return &tables->debug;
    data = elf_getdata(section, NULL);
    if (data && data->d_buf)
        tables->debug.data = *data;
    return &tables->debug;
}

void frame_tables__free(struct frame_tables *tables)
{
    if (!tables)
        return;
    g_clear_pointer(&tables->exceptions.index, g_array_unref);
    g_clear_pointer(&tables->debug.index, g_array_unref);
    g_free(tables);
}

/* These two give the offset of the last entry that starts at or before `address`. */
static uint64_t search_pairs(const struct binary *binary, const struct frame_section *section,
                             uint64_t address)
{
    uint64_t offset = UINT64_MAX;

    for (size_t low = 0, high = section->pair_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct header_pair pair;

        memcpy(&pair, section->pairs + middle * sizeof(pair), sizeof(pair));
        if (binary->frame_header + pair.start > address) {
            high = middle;
        } else {
            low = middle + 1;
            offset = binary->frame_header + pair.entry - section->address;
        }
    }
    return offset;
}

static uint64_t search_index(GArray *index, uint64_t address)
{
    size_t after = sorted__count_up_to(index, address);

    return after ? g_array_index(index, struct indexed_entry, after - 1).offset : UINT64_MAX;
}

static bool find(const struct binary *binary, struct frame_section *section, uint64_t address,
                 struct frame_entry *entry)
{
    Dwarf_CFI_Entry raw;
    Dwarf_Off offset, next;

    if (!section->data.d_size)
        return false;
    offset = section->pairs ? search_pairs(binary, section, address)
                            : search_index(index_of(binary, section), address);
    return read_raw(binary, section, offset, &next, &raw) &&
           complete(binary, section, &raw, entry) && entry->range.start <= address &&
           address < entry->range.end;
}

bool binary__frame_entry_at(struct binary *binary, uint64_t address, struct frame_entry *entry)
{
    return find(binary, exception_table(binary), address, entry) ||
           find(binary, debug_table(binary), address, entry);
}

GArray *binary__described_ranges(struct binary *binary)
{
    const GArray *index;

    if (binary->described)
        return binary->described;
    index = index_of(binary, exception_table(binary));
    binary->described = g_array_sized_new(false, false, sizeof(struct address_range), index->len);
    for (unsigned i = 0; i < index->len; i++)
        g_array_append_val(binary->described, g_array_index(index, struct indexed_entry, i).range);
    return binary->described;
}

bool binary__described_range(struct binary *binary, uint64_t address, struct address_range *range)
{
    const struct address_range *all;
    struct frame_entry entry;
    size_t after;

    if (!binary->described && find(binary, exception_table(binary), address, &entry)) {
        *range = entry.range;
        return true;
    }
    all = (const struct address_range *)binary__described_ranges(binary)->data;
    after = sorted__count_up_to(binary->described, address);
    if (after && address < all[after - 1].end) {
        *range = all[after - 1];
        return true;
    }
    range->start = after ? all[after - 1].end : 0;
    range->end = after < binary->described->len ? all[after].start : UINT64_MAX;
    return false;
}
