/* Opens an ELF file, and knows its segments and sections. */
#include <errno.h>

#include "arch/elf.h"
#include "arch/instruction.h"
#include "binary/internal.h"

#define MAX_SECTIONS (1U << 20)
#define MAX_SEGMENTS 1024

static bool check_header(const struct binary *binary, bool linked, GError **error)
{
    /* However short the file, a page of zeros follows it. */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)binary->image.bytes;
    const char *path = binary->path;

    if (memcmp(header->e_ident, "#!", 2) == 0)
        return fail(error, ENOEXEC, "%s is a script; name the program that it runs", path);
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || binary->image.size < sizeof(*header))
        return fail(error, ENOEXEC, "%s is not an ELF file; name a compiled program or library",
                    path);
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return fail(error, ENOEXEC, "%s is a 32-bit file; build it for " ARCH_NAME, path);
    if (header->e_ident[EI_DATA] != ARCH_ELF_BYTE_ORDER || header->e_machine != ARCH_ELF_MACHINE)
        return fail(error, ENOEXEC, "%s is for another CPU; build it for " ARCH_NAME, path);
    if (linked && header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return fail(error, ENOEXEC, "%s is not a linked program or library; name one that is",
                    path);
    return true;
}

/* libelf checks the headers once and trusts them from then on, so they must not change. */
static bool pin_headers(struct binary *binary, GError **error)
{
    struct image *image = &binary->image;
    Elf64_Ehdr *header = (Elf64_Ehdr *)image->bytes;
    uint64_t sections;

    if (!image__pin(image, 0, sizeof(*header)))
        return fail(error, errno, "cannot read %s: %m", binary->path);
    sections = header->e_shnum;
    if (!sections && header->e_shoff && image__holds(image, header->e_shoff, sizeof(Elf64_Shdr)))
        memcpy(&sections, image->bytes + header->e_shoff + offsetof(Elf64_Shdr, sh_size),
               sizeof(sections));
    if (header->e_phnum > MAX_SEGMENTS || sections > MAX_SECTIONS)
        return fail(error, EFBIG, "%s has over %u segments or %u sections; link it with fewer",
                    binary->path, MAX_SEGMENTS, MAX_SECTIONS);
    if (!image__pin(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)) ||
        !image__pin(image, header->e_shoff, sections * sizeof(Elf64_Shdr)))
        return fail(error, errno, "cannot read %s: %m", binary->path);
    return true;
}

static bool read_segments(struct binary *binary)
{
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (!gelf_getehdr(binary->elf, &header))
        return false;
    binary->entry = header.e_entry;
    for (int i = 0; i < header.e_phnum && gelf_getphdr(binary->elf, i, &segment); i++) {
        segment.p_offset = MIN(segment.p_offset, binary->image.size);
        segment.p_filesz = MIN(segment.p_filesz, binary->image.size - segment.p_offset);
        segment.p_memsz = MAX(segment.p_memsz, segment.p_filesz);
        if (segment.p_type == PT_DYNAMIC)
            binary->dynamic = segment;
        if (segment.p_type == PT_GNU_EH_FRAME)
            binary->frame_header = segment.p_vaddr;
        if (segment.p_type == PT_LOAD && segment.p_memsz <= UINT64_MAX - segment.p_vaddr)
            g_array_append_val(binary->segments, segment);
    }
    return binary->segments->len > 0;
}

static bool parse(struct binary *binary, bool linked, GError **error)
{
    if (!check_header(binary, linked, error) || !pin_headers(binary, error))
        return false;
    elf_version(EV_CURRENT);
    binary->elf = elf_memory((char *)binary->image.bytes, binary->image.size);
    if (!binary->elf || (!read_segments(binary) && linked))
        return fail(error, ENOEXEC, "%s is damaged or cut short; build or copy it again",
                    binary->path);
    return true;
}

static struct binary *binary__new(const struct image *image, bool loaded, bool linked,
                                  const char *path, GError **error)
{
    struct binary *binary;

    if (!loaded)
        error__set(error, errno, "cannot read %s: %m", path);
    binary = g_new0(struct binary, 1);
    g_atomic_ref_count_init(&binary->references);
    binary->image = *image;
    binary->debug.root = -1;
    binary->path = g_strdup(path);
    binary->segments = g_array_new(false, false, sizeof(Elf64_Phdr));
    if (loaded && parse(binary, linked, error))
        return binary;
    binary__unref(binary);
    return NULL;
}

struct binary *binary__open(int fd, const char *path, GError **error)
{
    struct image image;

    return binary__new(&image, image__map(&image, fd), true, path, error);
}

struct binary *binary__open_debug_file(int fd, const char *path)
{
    struct image image;

    return binary__new(&image, image__map(&image, fd), false, path, NULL);
}

struct binary *binary__open_path(const char *path, GError **error)
{
    int fd = image__open_regular(path);

    if (fd >= 0)
        return binary__open(fd, path, error);
    if (errno == ENOEXEC || errno == EISDIR)
        error__set(error, errno, "%s is not a regular file; name a compiled program or library",
                   path);
    else
        error__set(error, errno, "cannot open %s: %m; check the path and its permissions", path);
    return NULL;
}

struct binary *binary__from_memory(const void *bytes, size_t size, const char *name, GError **error)
{
    struct image image;

    return binary__new(&image, image__copy(&image, bytes, size), true, name, error);
}

struct binary *binary__ref(struct binary *binary)
{
    g_atomic_ref_count_inc(&binary->references);
    return binary;
}

void binary__unref(struct binary *binary)
{
    if (!binary || !g_atomic_ref_count_dec(&binary->references))
        return;
    symbol_table__free(binary->symbols);
    g_clear_pointer(&binary->plt, g_array_unref);
    frame_tables__free(binary->frame_tables);
    rule_table__free(binary->rules);
    source_index__free(binary->sources);
    g_clear_pointer(&binary->demangled, g_hash_table_unref);
    g_clear_pointer(&binary->described, g_array_unref);
    dwarf_end(binary->dwarf);
    debug_state__clear(&binary->debug);
    elf_end(binary->elf);
    image__release(&binary->image);
    g_array_unref(binary->segments);
    g_free(binary->path);
    g_free(binary);
}

const char *binary__path(const struct binary *binary)
{
    return binary->path;
}

int binary__fd(const struct binary *binary)
{
    return binary->image.fd;
}

Elf *binary__elf(const struct binary *binary)
{
    return binary->elf;
}

bool binary__changed(const struct binary *binary)
{
    return image__changed(&binary->image);
}

Elf_Scn *binary__section(const struct binary *binary, const char *name, GElf_Shdr *header)
{
    size_t names;

    if (elf_getshdrstrndx(binary->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(binary->elf, names, header->sh_name), name) == 0)
            return section;
    return NULL;
}

const Elf64_Phdr *binary__segment_at(const struct binary *binary, uint64_t address)
{
    for (unsigned i = 0; i < binary->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(binary->segments, Elf64_Phdr, i);

        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

/*
 * lld and gold let segments share a page of the file, each at an address of its own, so the offset
 * alone does not tell which is mapped. It is the executable one that fills most of the mapping.
 */
bool binary__bias(const struct binary *binary, uint64_t start, uint64_t offset, uint64_t size,
                  uint64_t *bias)
{
    uint64_t best = 0;

    for (unsigned i = 0; i < binary->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(binary->segments, Elf64_Phdr, i);
        uint64_t low = MAX(offset, segment->p_offset);
        uint64_t high = MIN(offset + size, segment->p_offset + segment->p_filesz);
        uint64_t score = high - low + (segment->p_flags & PF_X ? size : 0);

        if (low < high && score > best) {
            best = score;
            *bias = start - (offset - segment->p_offset + segment->p_vaddr);
        }
    }
    return best > 0;
}

bool binary__offset_of_address(const struct binary *binary, uint64_t address, uint64_t *offset)
{
    const Elf64_Phdr *segment = binary__segment_at(binary, address);

    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment;
}

const uint8_t *binary__bytes(const struct binary *binary, uint64_t address, size_t *size)
{
    const Elf64_Phdr *segment = binary__segment_at(binary, address);

    *size = segment ? segment->p_filesz - (address - segment->p_vaddr) : 0;
    return segment ? binary->image.bytes + segment->p_offset + (address - segment->p_vaddr) : NULL;
}

bool binary__decode(const struct binary *binary, uint64_t address, struct instruction *out)
{
    size_t size;
    const uint8_t *code = binary__bytes(binary, address, &size);

    return code && instruction__decode(out, code, size, address);
}

void binary__extent(const struct binary *binary, uint64_t *start, uint64_t *end)
{
    *start = UINT64_MAX;
    *end = 0;
    for (unsigned i = 0; i < binary->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(binary->segments, Elf64_Phdr, i);

        *start = MIN(*start, segment->p_vaddr);
        *end = MAX(*end, segment->p_vaddr + segment->p_memsz);
    }
}

static bool find_dynamic(const struct binary *binary, int64_t tag, uint64_t *value)
{
    const uint8_t *table = binary->image.bytes + binary->dynamic.p_offset;
    Elf64_Dyn entry;

    for (size_t at = 0; at + sizeof(entry) <= binary->dynamic.p_filesz; at += sizeof(entry)) {
        memcpy(&entry, table + at, sizeof(entry));
        *value = entry.d_un.d_val;
        if (entry.d_tag == tag || entry.d_tag == DT_NULL)
            return entry.d_tag == tag;
    }
    return false;
}

bool binary__has_text_relocations(struct binary *binary)
{
    uint64_t flags;

    return find_dynamic(binary, DT_TEXTREL, &flags) ||
           (find_dynamic(binary, DT_FLAGS, &flags) && flags & DF_TEXTREL);
}

/* libc has an interpreter as programs do, but no DT_DEBUG. */
bool binary__is_program(const struct binary *binary)
{
    uint64_t unused;

    return ((const Elf64_Ehdr *)binary->image.bytes)->e_type == ET_EXEC ||
           find_dynamic(binary, DT_DEBUG, &unused);
}
