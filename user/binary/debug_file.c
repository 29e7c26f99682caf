/* Finds and opens a binary's debug info. */
#include "binary/internal.h"

struct binary *binary__debug_file(struct binary *binary)
{
    return binary;
}

/* libdw would open whatever path this section names, and wait for ever if that is a FIFO. */
static void hide_alternate_link(struct binary *file)
{
    GElf_Shdr header;
    Elf_Scn *section;

    while ((section = binary__section(file, ".gnu_debugaltlink", &header))) {
        header.sh_type = SHT_NOBITS;
        if (!gelf_update_shdr(section, &header))
            return;
    }
}

Dwarf *binary__dwarf(struct binary *binary)
{
    struct binary *file = binary__debug_file(binary);

    if (!file->dwarf_tried && !binary__changed(file)) {
        hide_alternate_link(file);
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    }
    file->dwarf_tried = true;
    return file->dwarf;
}
