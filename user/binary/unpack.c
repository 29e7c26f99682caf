/*
 * Unpacks a file's compressed debug info before libdw can. libdw would unpack every section with
 * zlib, which takes three times as long as libdeflate.
 */
#include <libdeflate.h>

#include "binary/internal.h"

/* No deflate stream grows more. */
#define MAX_GROWTH 1032

/* Where variables live, and macros. */
static const char *const unused[] = {".debug_loclists", ".debug_loc", ".debug_macro",
                                     ".debug_macinfo", NULL};

/* A section that this fails on is left to libdw. */
static void unpack_section(struct binary *file, Elf_Scn *section, GElf_Shdr *header,
                           struct libdeflate_decompressor *inflater)
{
    Elf_Data *raw = elf_rawdata(section, NULL), *cooked = elf_getdata(section, NULL);
    g_autofree void *bytes = NULL;
    GElf_Chdr packing;

    if (!raw || !cooked || !gelf_getchdr(section, &packing) ||
        packing.ch_type != ELFCOMPRESS_ZLIB || packing.ch_size / MAX_GROWTH > raw->d_size)
        return;
    bytes = g_try_malloc(packing.ch_size);
    if (!bytes || libdeflate_zlib_decompress(inflater, (const uint8_t *)raw->d_buf + sizeof packing,
                                             raw->d_size - sizeof packing, bytes, packing.ch_size,
                                             NULL) != LIBDEFLATE_SUCCESS)
        return;
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header->sh_size = packing.ch_size;
    if (!gelf_update_shdr(section, header))
        return;
    raw->d_buf = cooked->d_buf = bytes;
    raw->d_size = cooked->d_size = packing.ch_size;
    raw->d_type = cooked->d_type = ELF_T_BYTE;
    file->debug.unpacked = g_slist_prepend(file->debug.unpacked, g_steal_pointer(&bytes));
}

void binary__unpack_debug_info(struct binary *file)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    size_t names = 0;

    elf_getshdrstrndx(file->elf, &names);
    while (inflater && (section = elf_nextscn(file->elf, section)) &&
           gelf_getshdr(section, &header)) {
        const char *name = elf_strptr(file->elf, names, header.sh_name);

        if (!name || !g_str_has_prefix(name, ".debug_") || !(header.sh_flags & SHF_COMPRESSED))
            continue;
        if (g_strv_contains(unused, name)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        } else {
            unpack_section(file, section, &header, inflater);
        }
    }
    libdeflate_free_decompressor(inflater);
}
