/* The stretches of code that .eh_frame describes. libdw finds their rules, but not their bounds. */
#include <dwarf.h>

#include "binary/internal.h"

#define FORMAT_MASK 0x0f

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

static uint64_t read_encoded(const uint8_t *bytes, uint8_t encoding)
{
    uint64_t value = 0;

    memcpy(&value, bytes, encoded_size(encoding));
    return (encoding & FORMAT_MASK) == DW_EH_PE_sdata4 ? (uint64_t)(int32_t)value : value;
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

static void add_range(GArray *ranges, const Dwarf_FDE *fde, uint8_t encoding, uint64_t position)
{
    ptrdiff_t size = encoded_size(encoding);
    struct address_range range;

    if (!size || fde->end - fde->start < 2 * size)
        return;
    range.start = read_encoded(fde->start, encoding) + (encoding & DW_EH_PE_pcrel ? position : 0);
    range.end = range.start + read_encoded(fde->start + size, encoding);
    if (range.start < range.end)
        g_array_append_val(ranges, range);
}

static GArray *read_ranges(const struct binary *binary)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct address_range));
    g_autoptr(GHashTable) encodings = g_hash_table_new(NULL, NULL);
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(binary__section(binary, ".eh_frame", &header), NULL);
    Dwarf_CFI_Entry entry;

    for (Dwarf_Off at = 0, next;
         data && dwarf_next_cfi(binary->image.bytes, data, true, at, &next, &entry) == 0 &&
         next > at;
         at = next) {
        if (dwarf_cfi_cie_p(&entry))
            g_hash_table_insert(encodings, GSIZE_TO_POINTER(at),
                                GSIZE_TO_POINTER(address_encoding(&entry.cie)));
        else
            add_range(ranges, &entry.fde,
                      GPOINTER_TO_SIZE(
                          g_hash_table_lookup(encodings, GSIZE_TO_POINTER(entry.fde.CIE_pointer))),
                      header.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf));
    }
    g_array_sort(ranges, sorted__compare);
    return ranges;
}

GArray *binary__described_ranges(struct binary *binary)
{
    if (!binary->described)
        binary->described = read_ranges(binary);
    return binary->described;
}

bool binary__described_range(struct binary *binary, uint64_t address, struct address_range *range)
{
    const struct address_range *all;
    size_t after;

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
