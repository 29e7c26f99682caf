/*
 * Changes code that other threads are running, without stopping them. A write is not atomic, but a
 * change of mapping is: an edited copy of the pages is made elsewhere and moved over the original.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/hot/state.h"
#include "target/memory.h"

/* The ways in which a page of code can differ from its file. */
enum difference {
    DIFFERS_BY_PATCH = 1 << 0, /* a jump into the stubs of any aeprof */
    DIFFERS_BY_TRAP = 1 << 1,  /* a uprobe, or the filler of a patch */
    DIFFERS_OTHERWISE = 1 << 2,
};

/* Whole pages of a binary's code, in the process. */
struct span {
    struct binary *binary;
    uint64_t start, end, offset;
};

size_t pages__round_up(size_t size)
{
    size_t page = getpagesize();

    return (size + page - 1) / page * page;
}

bool pages__write(const struct hot_visit *visit, const GArray *edits, uint64_t shift,
                  GError **error)
{
    for (unsigned i = 0; i < edits->len; i++) {
        const struct edit *edit = &g_array_index(edits, struct edit, i);

        if (!memory__write(visit->memory, edit->address + shift,
                           g_bytes_get_data(edit->bytes, NULL), g_bytes_get_size(edit->bytes)))
            return fail(error, errno, "its code cannot be written: %m");
    }
    return true;
}

static bool is_in_stubs(const GArray *maps, uint64_t address)
{
    for (unsigned i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);

        if (address >= mapping->start && address < mapping->end)
            return mapping->executable && hot__is_any_aeprofs(mapping);
    }
    return false;
}

static unsigned compare_page(const struct hot_visit *visit, const struct span *span, uint64_t page)
{
    /* A jump may begin on the page before, or end on the next. */
    uint64_t start = MAX(page - (STUB_JUMP_SIZE - 1), span->start);
    size_t size = MIN(page + getpagesize() + STUB_JUMP_SIZE - 1, span->end) - start;
    g_autofree uint8_t *live = g_malloc0(size + STUB_JUMP_SIZE), *file = g_malloc0(size);
    unsigned differences = 0;

    if (!memory__read(visit->memory, start, live, size) ||
        pread(binary__fd(span->binary), file, size, span->offset + start - span->start) < 0)
        return DIFFERS_OTHERWISE;
    for (size_t i = 0; start + i < page + getpagesize(); i++) {
        uint64_t target = stub__patch_target(live + i, start + i);

        if (target && memcmp(live + i, file + i, MIN(STUB_JUMP_SIZE, size - i)) != 0 &&
            is_in_stubs(visit->maps, target)) {
            differences |= DIFFERS_BY_PATCH;
            i += STUB_JUMP_SIZE - 1;
        } else if (live[i] != file[i] && start + i >= page) {
            differences |= stub__is_trap(live[i]) ? DIFFERS_BY_TRAP : DIFFERS_OTHERWISE;
        }
    }
    return differences;
}

/* For each page, how it differs. Only a page that the process has its own copy of is read. */
static GByteArray *compare(const struct hot_visit *visit, const struct span *span)
{
    size_t page = getpagesize(), count = (span->end - span->start) / page;
    g_autofree bool *written = memory__written_pages(visit->tid, span->start, count);
    GByteArray *differences = g_byte_array_new_take(g_malloc0(count), count);

    for (size_t i = 0; i < count; i++)
        if (written[i])
            differences->data[i] = compare_page(visit, span, span->start + i * page);
    return differences;
}

static long map_file(struct hot_visit *visit, const struct span *span, uint64_t address,
                     int protection)
{
    int fd = remote__give(visit->remote, binary__fd(span->binary));
    long result;

    if (fd < 0)
        return fd;
    result = REMOTE_CALL(visit->remote, SYS_mmap, address, span->end - span->start, protection,
                         MAP_PRIVATE | (address ? MAP_FIXED : 0), fd, span->offset);
    REMOTE_CALL(visit->remote, SYS_close, fd);
    return result;
}

static bool mapped(long result, GError **error)
{
    return result >= 0 || fail(error, -result, "it cannot map code: %s", g_strerror(-result));
}

static bool swap_in(struct hot_visit *visit, const struct span *span, const GArray *edits,
                    GError **error)
{
    size_t size = span->end - span->start;
    long copy = map_file(visit, span, 0, PROT_READ);

    if (!mapped(copy, error))
        return false;
    if (pages__write(visit, edits, copy - span->start, error) &&
        mapped(REMOTE_CALL(visit->remote, SYS_mprotect, copy, size, PROT_READ | PROT_EXEC),
               error) &&
        mapped(REMOTE_CALL(visit->remote, SYS_mremap, copy, size, size,
                           MREMAP_MAYMOVE | MREMAP_FIXED, span->start),
               error))
        return true;
    REMOTE_CALL(visit->remote, SYS_munmap, copy, size);
    return false;
}

/* Whether read-only code of the binary covers all of the span, at the span's place in the file. */
static bool is_plain_code(const GArray *maps, const struct span *span)
{
    uint64_t reached = span->start;

    for (unsigned i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);

        if (mapping->start <= reached && reached < mapping->end && !mapping->writable &&
            mapping->binary == span->binary &&
            mapping->start - mapping->offset == span->start - span->offset)
            reached = mapping->end;
    }
    return reached >= span->end;
}

bool pages__edit(struct hot_visit *visit, struct binary *binary, uint64_t bias, const GArray *edits,
                 GError **error)
{
    const struct edit *first = &g_array_index(edits, struct edit, 0),
                      *last = first + edits->len - 1;
    size_t into_page = first->address % getpagesize();
    struct span span = {binary, first->address - into_page,
                        pages__round_up(last->address + g_bytes_get_size(last->bytes)), 0};
    g_autoptr(GByteArray) differences = NULL;

    binary__offset_of_address(binary, first->address - bias, &span.offset);
    span.offset -= into_page;
    if (!is_plain_code(visit->maps, &span))
        return fail(error, EINVAL, "its code is writable, or not in one piece");
    differences = compare(visit, &span);
    for (unsigned i = 0; i < differences->len; i++)
        if (differences->data[i])
            return fail(error, EBUSY, "something else has patched or probed its code");
    return swap_in(visit, &span, edits, error);
}

/* Maps the file again over the patched pages. The kernel puts any uprobes back by itself. */
static bool restore(struct hot_visit *visit, const struct mapping *mapping, GError **error)
{
    struct span span = {mapping->binary, mapping->start, mapping->end, mapping->offset};
    g_autoptr(GByteArray) differences = compare(visit, &span);
    unsigned first = differences->len, last = 0, found = 0;

    for (unsigned i = 0; i < differences->len; i++) {
        if (differences->data[i] & DIFFERS_BY_PATCH) {
            first = MIN(first, i);
            last = i;
        }
    }
    if (first > last)
        return true;
    /* The filler of the last patch may reach into the next page. */
    last += last + 1 < differences->len && differences->data[last + 1] == DIFFERS_BY_TRAP;
    for (unsigned i = first; i <= last; i++)
        found |= differences->data[i];
    if (found & DIFFERS_OTHERWISE)
        return fail(error, EBUSY, "something else has changed the same pages");
    span.start += (uint64_t)first * getpagesize();
    span.offset += (uint64_t)first * getpagesize();
    span.end = mapping->start + (uint64_t)(last + 1) * getpagesize();
    return mapped(map_file(visit, &span, span.start, PROT_READ | PROT_EXEC), error);
}

bool hot__remove(struct hot_visit *visit, GError **error)
{
    for (unsigned i = 0; i < visit->maps->len; i++) {
        const struct mapping *mapping = &g_array_index(visit->maps, struct mapping, i);

        if (mapping->binary && mapping->file.inode && !mapping->writable &&
            !restore(visit, mapping, error))
            return false;
    }
    return true;
}
