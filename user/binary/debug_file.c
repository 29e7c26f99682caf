/* Decides when to look for a binary's debug file, and opens the debug info in it. */
#include "base/system.h"
#include "binary/internal.h"
#include "binary/twin.h"

#define ALTERNATE_LINK ".gnu_debugaltlink"
/* Compressed sections are unpacked all at once. */
#define MAX_UNPACKED_GIB 4

bool binary__has_own_dwarf(const struct binary *binary)
{
    GElf_Shdr header;

    return binary__section(binary, ".debug_info", &header) ||
           binary__section(binary, ".zdebug_info", &header);
}

static void search_up_to(struct binary *binary, enum debug_reach reach)
{
    static struct binary *(*const searches[])(const struct binary *) = {
        [REACH_NONE] = search__beside,
        [REACH_BESIDE] = search__system,
        [REACH_SYSTEM] = search__servers,
    };
    struct debug_state *debug = &binary->debug;

    if (debug->file || debug->searched >= reach)
        return;
    if (binary__has_own_dwarf(binary) || binary__changed(binary))
        debug->searched = REACH_SERVERS;
    while (!debug->file && debug->searched < reach)
        debug->file = searches[debug->searched++](binary);
    if (debug->file && !binary__has_own_symbols(binary))
        binary__renew_symbols(binary);
}

/* Every process maps system libraries, and their debug files are slow to read or to fetch. */
struct binary *binary__debug_file(struct binary *binary)
{
    if (binary->debug.searched == REACH_NONE)
        search_up_to(binary, binary__is_program(binary) ? REACH_SERVERS : REACH_BESIDE);
    return binary->debug.file ?: binary;
}

void binary__find_debug_file(struct binary *binary)
{
    search_up_to(binary, REACH_SERVERS);
}

Elf *binary__debug_elf(struct binary *binary)
{
    return binary__debug_file(binary)->elf;
}

/* libdw would open whatever path this section names, and wait for ever if that is a FIFO. */
static void hide_alternate_link(struct binary *file)
{
    GElf_Shdr header;
    Elf_Scn *section;

    while ((section = binary__section(file, ALTERNATE_LINK, &header))) {
        header.sh_type = SHT_NOBITS;
        if (!gelf_update_shdr(section, &header))
            return;
    }
}

static bool unpacks_within_limit(const struct binary *file)
{
    uint64_t room = (uint64_t)MAX_UNPACKED_GIB << 30;
    GElf_Chdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getchdr(section, &header))
            continue;
        if (header.ch_size > room)
            return false;
        room -= header.ch_size;
    }
    return true;
}

/* Returns why it cannot, or NULL. */
static const char *begin(struct binary *file)
{
    if (!unpacks_within_limit(file))
        return "it unpacks to over " G_STRINGIFY(MAX_UNPACKED_GIB) " GiB; decompress it first";
    hide_alternate_link(file);
    binary__unpack_debug_info(file);
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf ? NULL : "libdw cannot read it; if it is compressed, use zlib";
}

/* Without the part that dwz moved out, functions have no names and copies would go unseen. */
static const char *begin_with_alternate(struct binary *file)
{
    GElf_Shdr header;
    Elf_Scn *link = binary__section(file, ALTERNATE_LINK, &header);
    struct binary *alternate = link ? search__alternate(file, elf_rawdata(link, NULL)) : NULL;
    const char *why;

    file->debug.alternate = alternate;
    if (binary__section(file, ".debug_sup", &header))
        return "it needs a .debug_sup file; run dwz without --dwarf-5";
    if (link && !alternate)
        return "the dwz file that it names is missing; install that too";
    why = (alternate ? begin(alternate) : NULL) ?: begin(file);
    if (!why && alternate)
        dwarf_setalt(file->dwarf, alternate->dwarf);
    return why;
}

Dwarf *binary__dwarf(struct binary *binary)
{
    struct binary *file;

    binary__find_debug_file(binary);
    file = binary__debug_file(binary);
    if (!file->dwarf_tried && !binary__changed(file)) {
        const char *why = begin_with_alternate(file);

        if (why && binary__has_own_dwarf(file))
            binary__note(binary, "The debug info in %s was not used: %s.", file->path, why);
    }
    file->dwarf_tried = true;
    return file->dwarf;
}

void debug_state__clear(struct debug_state *debug)
{
    twin__free(debug->twin);
    binary__unref(debug->file);
    binary__unref(debug->alternate);
    g_slist_free_full(debug->unpacked, g_free);
    system__close(&debug->root);
}
