/* Finds jumps by their bytes, and decodes only the few that matter. */
#include "discover/jumps.h"

#include <gelf.h>

#include "arch/instruction.h"
#include "base/sorted.h"

/* Decoding stops here, and the jump is then taken to be real. */
#define MAX_DECODED_BYTES (1 << 20)

/* The jumps in start..end that land in low..high, in another function than their own. */
static void scan(struct binary *binary, uint64_t start, uint64_t end, uint64_t low, uint64_t high,
                 bool short_too, GArray *out)
{
    const struct symbol *function = NULL;
    size_t size = 0;
    const uint8_t *code = binary__bytes(binary, start, &size);
    int64_t distance;

    size = code ? MIN(size, end - start) : 0;
    for (size_t at = 0; instruction__find_jump(code, size, short_too, &at, &distance); at++) {
        struct jump jump = {start + at + distance, start + at};

        if (jump.target < low || jump.target >= high)
            continue;
        if (!function || jump.source - function->address >= function->size)
            function = binary__function_at(binary, jump.source);
        if (!function || jump.target - function->address >= function->size)
            g_array_append_val(out, jump);
    }
}

GArray *jumps__index(struct binary *binary)
{
    GArray *index = g_array_new(false, false, sizeof(struct jump));
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(binary__elf(binary), i, &header); i++) {
        uint64_t start = header.p_vaddr, end = start + header.p_filesz;

        if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
            scan(binary, start, end, start, end, false, index);
    }
    g_array_sort(index, sorted__compare);
    return index;
}

static bool is_real(struct binary *binary, struct jump jump)
{
    const struct symbol *function = binary__function_at(binary, jump.source);
    struct instruction step;

    if (!function || jump.source - function->address > MAX_DECODED_BYTES)
        return true;
    for (uint64_t at = function->address; at <= jump.source; at += step.length)
        if (!binary__decode(binary, at, &step) || step.target == jump.target)
            return true;
    return false;
}

void jumps__into(struct binary *binary, const GArray *index, uint64_t start, uint64_t end,
                 GArray *out)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct jump));
    size_t first = sorted__first_from(index->data, index->len, sizeof(struct jump), start + 1);
    uint64_t before = start;
    size_t size;

    for (size_t i = first; i < index->len && g_array_index(index, struct jump, i).target < end; i++)
        g_array_append_val(found, g_array_index(index, struct jump, i));
    while (start - before < SHORT_JUMP_REACH && binary__bytes(binary, before - 1, &size))
        before--;
    scan(binary, before, start, start + 1, end, true, found);
    scan(binary, end, end + SHORT_JUMP_REACH, start + 1, end, true, found);
    for (unsigned i = 0; i < found->len; i++)
        if (is_real(binary, g_array_index(found, struct jump, i)))
            g_array_append_val(out, g_array_index(found, struct jump, i));
}
