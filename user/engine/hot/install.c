/* Puts stubs and patches into a process. The patches go last, so any prefix of this is harmless. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/hot/state.h"
#include "target/memory.h"

#define LOWEST_ADDRESS 0x100000
#define MAP_ATTEMPTS 8 /* another thread may take a free range before we do */

struct hot_visit *hot__begin(struct hot *hot, pid_t tid, const GArray *maps, bool descendant,
                             GError **error)
{
    struct remote *remote = remote__begin(tid, maps, descendant, error);
    struct hot_visit *visit;

    if (!remote)
        return NULL;
    visit = g_new(struct hot_visit, 1);
    *visit = (struct hot_visit){hot, tid, remote, maps, memory__open(tid), -1, {0}};
    visit->setup.rseq =
        remote__rseq(remote, &visit->setup.rseq_offset, &visit->setup.rseq_signature);
    return visit;
}

/*
 * Uses the mapping that the process has already, from an earlier visit or from its parent. One that
 * an earlier aeprof left is replaced, so that any number of runs cost the process one mapping.
 */
static bool share_counters(struct hot_visit *visit, GError **error)
{
    const struct mapping *old = NULL;
    long address;

    if (visit->setup.counters)
        return true;
    if (visit->their_fd < 0)
        visit->their_fd = remote__give(visit->remote, visit->hot->fd);
    if (visit->their_fd < 0)
        return fail(error, -visit->their_fd, "it cannot be given the counters: %s",
                    g_strerror(-visit->their_fd));
    for (unsigned i = 0; i < visit->maps->len; i++) {
        const struct mapping *mapping = &g_array_index(visit->maps, struct mapping, i);

        if (hot__is_any_aeprofs(mapping) && mapping->offset == 0 &&
            mapping->end - mapping->start == visit->hot->shared_size)
            old = mapping;
    }
    if (old && hot__owns(visit->hot, old))
        address = old->start;
    else
        address = REMOTE_CALL(visit->remote, SYS_mmap, old ? old->start : 0,
                              visit->hot->shared_size, PROT_READ | PROT_WRITE,
                              MAP_SHARED | (old ? MAP_FIXED : 0), visit->their_fd, 0);
    if (address < 0)
        return fail(error, -address, "it cannot map the counters: %s", g_strerror(-address));
    visit->setup.doorbell = address;
    visit->setup.counters = address + FIRST_ROW_OFFSET;
    return true;
}

void hot__end(struct hot_visit *visit)
{
    if (!visit)
        return;
    if (visit->their_fd >= 0)
        REMOTE_CALL(visit->remote, SYS_close, visit->their_fd);
    remote__end(visit->remote);
    system__close(&visit->memory);
    g_free(visit);
}

/*
 * A free range that jumps from start..end can reach, or 0. Below is better: the wide gaps above
 * are where the heap and the stack grow.
 */
static uint64_t find_room(const GArray *maps, uint64_t start, uint64_t end, size_t size)
{
    uint64_t gap_start = LOWEST_ADDRESS, below = 0;

    for (unsigned i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        uint64_t gap_end = mapping->start;

        if (gap_end >= gap_start + size) {
            if (gap_end <= start && end - (gap_end - size) < STUB_REACH)
                below = gap_end - size;
            else if (!below && gap_start >= end && gap_end - start < STUB_REACH)
                return gap_start;
        }
        gap_start = MAX(gap_start, mapping->end);
    }
    return below;
}

static const struct block *block_for(struct hot *hot, const struct image *image,
                                     const struct variant *variant, uint64_t distance)
{
    struct block block = {image, variant, distance, hot->next_offset};

    for (unsigned i = 0; i < hot->blocks->len; i++) {
        const struct block *known = &g_array_index(hot->blocks, struct block, i);

        if (known->variant == variant && known->distance == distance)
            return known;
    }
    hot->next_offset += pages__round_up(variant->layout->code->len);
    g_array_append_val(hot->blocks, block);
    return &g_array_index(hot->blocks, struct block, hot->blocks->len - 1);
}

static bool code_equals(int memory, uint64_t address, const uint8_t *expected, size_t size)
{
    g_autofree uint8_t *actual = g_malloc(size);

    return memory__read(memory, address, actual, size) && memcmp(actual, expected, size) == 0;
}

/* The code of a block at setup.address. */
static GByteArray *block_code(const struct hot_visit *visit, const struct image *image,
                              const struct variant *variant)
{
    struct assembly *assembly =
        assembly__new(image->plan->binary, image->placement, variant->first_counter, visit->setup);
    GByteArray *code = g_byte_array_ref(assembly->code);

    assembly__free(assembly);
    return code;
}

/*
 * A block is never unmapped, because a thread may still be in it, or its rseq area point there. But
 * one that holds the very code that we would write can serve again: for a library that is opened a
 * second time, or for the next run of aeprof.
 */
static bool find_old_block(struct hot_visit *visit, const GArray *maps, const struct image *image,
                           const struct variant *variant)
{
    for (unsigned i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        g_autoptr(GByteArray) code = NULL;

        if (!mapping->executable || !hot__is_any_aeprofs(mapping) ||
            mapping->end - mapping->start < variant->layout->code->len)
            continue;
        visit->setup.address = mapping->start;
        code = block_code(visit, image, variant);
        if (code_equals(visit->memory, mapping->start, code->data, code->len))
            return true;
    }
    return false;
}

/* Maps and fills the block at setup.address. Returns 0 or a negative errno. */
static long map_block(struct hot_visit *visit, const struct image *image,
                      const struct variant *variant, bool replacing)
{
    const struct stub_setup *setup = &visit->setup;
    uint64_t offset = block_for(visit->hot, image, variant, setup->address - setup->bias)->offset;
    g_autoptr(GByteArray) code = block_code(visit, image, variant);
    long result;

    if (offset + code->len > visit->hot->file_size)
        return -EFBIG;
    /* A thread that is in the old block must find the same code in the new one at once. */
    if (replacing && !memory__write(visit->hot->fd, offset, code->data, code->len))
        return -errno;
    result = REMOTE_CALL(visit->remote, SYS_mmap, setup->address, code->len, PROT_READ | PROT_EXEC,
                         MAP_PRIVATE | (replacing ? MAP_FIXED : MAP_FIXED_NOREPLACE),
                         visit->their_fd, offset);
    if (result < 0)
        return result;
    return memory__write(visit->memory, setup->address, code->data, code->len) ? 0 : -errno;
}

static bool write_block(struct hot_visit *visit, const struct image *image,
                        const struct variant *variant, GError **error)
{
    struct stub_setup *setup = &visit->setup;
    long result = -EEXIST;
    uint64_t start, end;

    binary__extent(image->plan->binary, &start, &end);
    for (int attempt = 0; attempt < MAP_ATTEMPTS && result == -EEXIST; attempt++) {
        g_autoptr(GArray) maps = maps__read(visit->tid, error);
        bool replacing;

        if (!maps)
            return false;
        replacing = find_old_block(visit, maps, image, variant);
        if (!replacing)
            setup->address = find_room(maps, start + setup->bias, end + setup->bias,
                                       pages__round_up(variant->layout->code->len));
        if (!setup->address)
            return fail(error, ENOMEM, "it has no free memory near its code");
        result = map_block(visit, image, variant, replacing);
    }
    return result == 0 || fail(error, -result, "it cannot map the stubs: %s", g_strerror(-result));
}

static bool is_pristine(const struct hot_visit *visit, const struct image *image,
                        const struct variant *variant, GError **error)
{
    for (unsigned i = 0; i < variant->layout->patches->len; i++) {
        const struct window *window =
            g_array_index(variant->layout->patches, struct patch, i).window;
        size_t available;
        const uint8_t *bytes =
            binary__bytes(image->plan->binary, window__address(window), &available);

        if (!code_equals(visit->memory, window__address(window) + visit->setup.bias, bytes,
                         window__size(window)))
            return fail(error, EBUSY, "something else has patched or probed its code");
    }
    return true;
}

/* `distance` is the block's. The caller frees the bytes. */
static uint8_t *patch_bytes(const struct patch *patch, uint64_t distance)
{
    uint8_t *bytes = g_malloc(window__size(patch->window));

    stub__patch(bytes, window__size(patch->window), window__address(patch->window),
                distance + patch->stub);
    return bytes;
}

static void edit__clear(void *edit)
{
    g_bytes_unref(((struct edit *)edit)->bytes);
}

static bool write_patches(struct hot_visit *visit, const struct image *image,
                          const struct variant *variant, GError **error)
{
    const struct stub_setup *setup = &visit->setup;
    g_autoptr(GArray) edits = g_array_new(false, false, sizeof(struct edit));

    g_array_set_clear_func(edits, edit__clear);
    for (unsigned i = 0; i < variant->layout->patches->len; i++) {
        const struct patch *patch = &g_array_index(variant->layout->patches, struct patch, i);
        struct edit edit = {window__address(patch->window) + setup->bias,
                            g_bytes_new_take(patch_bytes(patch, setup->address - setup->bias),
                                             window__size(patch->window))};

        g_array_append_val(edits, edit);
    }
    if (image->options.running)
        return pages__edit(visit, image->plan->binary, setup->bias, edits, error);
    return pages__write(visit, edits, 0, error);
}

static unsigned counter_count(const struct image *image)
{
    return image->placement->points.list->len * COUNTERS_PER_POINT;
}

/* The first of `count` counters in a row, from `first` on, that no variant has. */
static unsigned free_counters(const struct hot *hot, unsigned first, unsigned count)
{
    for (unsigned before = UINT_MAX; before != first;) {
        before = first;
        for (unsigned i = 0; i < hot->images->len; i++) {
            const struct image *image = hot->images->pdata[i];

            for (size_t v = 0; v < G_N_ELEMENTS(image->variants); v++) {
                unsigned start = image->variants[v].first_counter;

                if (image->variants[v].layout && start < first + count)
                    first = MAX(first, start + counter_count(image));
            }
        }
    }
    return first;
}

static bool prepare_variant(const struct hot_visit *visit, const struct image *image,
                            struct variant *variant, GError **error)
{
    unsigned counters = counter_count(image), first;
    struct hot *hot = visit->hot;

    if (variant->layout)
        return true;
    /* Those of forgotten plans are used last: a fork that we never saw may still add to them. */
    first = free_counters(hot, hot->next_counter, counters);
    if (first + counters > COUNTERS_PER_ROW)
        first = free_counters(hot, 0, counters);
    if (hot->frozen || first + counters > COUNTERS_PER_ROW)
        return fail(error, ENOSPC, "more than %zu sites are asked for",
                    COUNTERS_PER_ROW / COUNTERS_PER_POINT);
    variant->first_counter = first;
    hot->next_counter = first + counters;
    hot->counters_used = MAX(hot->counters_used, hot->next_counter);
    variant->layout =
        assembly__new(image->plan->binary, image->placement, variant->first_counter, visit->setup);
    return true;
}

const bool *hot__install(struct hot_visit *visit, const struct plan *plan, uint64_t bias,
                         struct placement_options options, GError **error)
{
    struct image *image = hot__image(visit->hot, plan, options);
    struct variant *variant = &image->variants[visit->setup.rseq];

    visit->setup.bias = bias;
    if (prepare_variant(visit, image, variant, error) &&
        is_pristine(visit, image, variant, error) && share_counters(visit, error) &&
        write_block(visit, image, variant, error) && write_patches(visit, image, variant, error))
        return image->placement->counted;
    return NULL;
}

const bool *hot__installed(const struct hot *hot, pid_t pid, const struct plan *plan, uint64_t bias)
{
    AUTO_CLOSE int memory = memory__open(pid);

    for (unsigned i = 0; i < hot->blocks->len; i++) {
        const struct block *block = &g_array_index(hot->blocks, struct block, i);
        const struct patch *patch =
            &g_array_index(block->variant->layout->patches, struct patch, 0);
        g_autofree uint8_t *bytes =
            block->image->plan == plan ? patch_bytes(patch, block->distance) : NULL;

        if (bytes && code_equals(memory, window__address(patch->window) + bias, bytes,
                                 window__size(patch->window)))
            return block->image->placement->counted;
    }
    return NULL;
}
