/* Reads the marks' notes. It uses the program headers, which no kind of strip removes. */
#include "discover/mark_notes.h"

#include <gelf.h>

#include "base/sorted.h"
#include "binary/cursor.h"

/* A linker makes two or three. Without a limit, the same bytes could be read any number of times.
 */
#define MAX_NOTE_SEGMENTS 16
#define WORD 4

static const uint8_t *skip_padded(struct cursor *cursor, uint64_t size)
{
    return cursor__skip(cursor, (size + WORD - 1) / WORD * WORD);
}

static void add_mark(struct cursor body, uint64_t address, uint64_t type, GArray *marks,
                     GStringChunk *names)
{
    struct mark mark = {.address = address + cursor__signed(&body, WORD)};

    mark.pair = cursor__unsigned(&body, WORD);
    if (!cursor__has_more(&body) || type < AEPROF_MARK_START || type > AEPROF_MARK_EVENT_AMOUNT)
        return;
    g_autofree char *name =
        g_strndup((const char *)body.at, MIN(body.end - body.at, MARK_MAX_NAME));

    mark.type = type;
    mark.name = g_string_chunk_insert_const(names, type == AEPROF_MARK_START ? "" : name);
    g_array_append_val(marks, mark);
}

void mark_notes__parse(const uint8_t *bytes, size_t size, uint64_t address, GArray *marks,
                       GStringChunk *names)
{
    struct cursor cursor = {bytes, bytes + size, false};

    while (cursor__has_more(&cursor)) {
        uint64_t owner_size = cursor__unsigned(&cursor, WORD);
        uint64_t body_size = cursor__unsigned(&cursor, WORD);
        uint64_t type = cursor__unsigned(&cursor, WORD);
        const uint8_t *owner = skip_padded(&cursor, owner_size);
        const uint8_t *body = skip_padded(&cursor, body_size);

        if (owner && body && owner_size == sizeof(AEPROF_NOTE_OWNER) &&
            memcmp(owner, AEPROF_NOTE_OWNER, owner_size) == 0)
            add_mark((struct cursor){body, body + body_size, false}, address + (body - bytes), type,
                     marks, names);
    }
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;

    return sorted__compare(a, b) ?: (int)a->type - (int)b->type ?: strcmp(a->name, b->name);
}

GArray *mark_notes__read(const struct binary *binary, GStringChunk *names)
{
    GArray *marks = g_array_new(false, false, sizeof(struct mark));
    unsigned segments = 0, kept = 0;
    GElf_Phdr header;

    for (int i = 0; segments < MAX_NOTE_SEGMENTS && gelf_getphdr(binary__elf(binary), i, &header);
         i++) {
        size_t size;
        const uint8_t *bytes =
            header.p_type == PT_NOTE ? binary__bytes(binary, header.p_vaddr, &size) : NULL;

        if (bytes)
            mark_notes__parse(bytes, MIN(size, header.p_filesz), header.p_vaddr, marks, names);
        segments += bytes != NULL;
    }
    /* A linker that folds equal functions leaves a note for each. */
    g_array_sort(marks, compare_marks);
    struct mark *all = (void *)marks->data;
    for (unsigned i = 0; i < marks->len; i++)
        if (kept == 0 || compare_marks(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
    return g_array_set_size(marks, kept);
}
