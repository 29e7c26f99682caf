/* For the fuzzers of ELF files: changes bytes in place, so that offsets stay true. */
#pragma once

#include <elf.h>

#include "fuzzer.h"

#define WINDOW_BYTES 32

/* Each fuzzer defines it: whether that section deserves most of the changes. */
static bool is_favoured(const char *section);

struct part {
    size_t offset, size;
};

static inline void add_part(GArray *parts, size_t file_size, uint64_t offset, uint64_t size)
{
    struct part part = {offset, MIN(size, file_size - offset)};

    if (offset < file_size && size)
        g_array_append_val(parts, part);
}

static inline void add_sections(GArray *parts, const uint8_t *data, size_t size,
                                const Elf64_Ehdr *header, bool favoured_only)
{
    Elf64_Shdr section, names;

    if (header->e_shoff > size || header->e_shnum > (size - header->e_shoff) / sizeof(section) ||
        header->e_shstrndx >= header->e_shnum)
        return;
    memcpy(&names, data + header->e_shoff + header->e_shstrndx * sizeof(names), sizeof(names));
    for (unsigned i = 0; i < header->e_shnum; i++) {
        g_autofree char *name = NULL;
        size_t at;

        memcpy(&section, data + header->e_shoff + i * sizeof(section), sizeof(section));
        at = MIN(names.sh_offset + section.sh_name, size);
        name = g_strndup((const char *)data + at, MIN(size - at, WINDOW_BYTES));
        if (!favoured_only || is_favoured(name))
            add_part(parts, size, section.sh_offset, section.sh_size);
    }
}

/* A small section is as likely as a large one. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct part));
    bool favoured_only = draw(&seed, 4);
    Elf64_Ehdr header;

    if (size < sizeof(header))
        return LLVMFuzzerMutate(data, size, room);
    memcpy(&header, data, sizeof(header));
    add_sections(parts, data, size, &header, favoured_only);
    if (!favoured_only || !parts->len) {
        add_part(parts, size, 0, sizeof(header));
        for (int share = 0; share < 4; share++) {
            add_part(parts, size, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
            add_part(parts, size, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
        }
    }
    for (size_t left = 1 + draw(&seed, 4); left > 0; left--) {
        struct part part = g_array_index(parts, struct part, draw(&seed, parts->len));
        size_t start = draw(&seed, part.size), wanted = 1 + draw(&seed, WINDOW_BYTES);
        size_t length = MIN(part.size - start, wanted);

        LLVMFuzzerMutate(data + part.offset + start, length, length);
    }
    return draw(&seed, 256) ? size : draw(&seed, size);
}
