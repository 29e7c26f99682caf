/* Puts stubs and patches into a process. The patches go last, so any prefix of this is harmless. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/hot/state.h"
#include "target/memory.h"
#include "target/remote.h"

#define LOWEST_ADDRESS 0x100000
#define MAP_ATTEMPTS 8 /* another thread may take a free range before we do */

struct hot_visit {
    struct hot *hot;
    pid_t tid;
    struct remote *remote;
    int memory;
    int their_fd; /* the memory file, as the process knows it */
    struct stub_setup setup;
};

static size_t whole_pages(size_t size)
{
    size_t page = getpagesize();

    return (size + page - 1) / page * page;
}

/* Uses the mapping that the process has already, from an earlier visit or from its parent. */
static bool map_shared(struct hot_visit *visit, const GArray *maps, GError **error)
{
    long address = 0;

    for (unsigned i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);

        if (hot__owns(visit->hot, mapping) && mapping->offset == 0)
            address = mapping->start;
    }
    if (!address)
        address = REMOTE_CALL(visit->remote, SYS_mmap, 0, visit->hot->shared_size,
                              PROT_READ | PROT_WRITE, MAP_SHARED, visit->their_fd, 0);
    if (address < 0)
        return fail(error, -address, "it cannot map the counters: %s", g_strerror(-address));
    visit->setup.doorbell = address;
    visit->setup.counters = address + FIRST_ROW_OFFSET;
    return true;
}

struct hot_visit *hot__begin(struct hot *hot, pid_t tid, const GArray *maps, GError **error)
{
    struct remote *remote = remote__begin(tid, maps, error);
    struct hot_visit *visit;

    if (!remote)
        return NULL;
    visit = g_new(struct hot_visit, 1);
    *visit =
        (struct hot_visit){hot, tid, remote, memory__open(tid), remote__give(remote, hot->fd), {0}};
    visit->setup.rseq =
        remote__rseq(remote, &visit->setup.rseq_offset, &visit->setup.rseq_signature);
    if (visit->their_fd < 0)
        error__set(error, -visit->their_fd, "it cannot be given the counters: %s",
                   g_strerror(-visit->their_fd));
    else if (map_shared(visit, maps, error))
        return visit;
    hot__end(visit);
    return NULL;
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
    hot->next_offset += whole_pages(variant->layout->code->len);
    g_array_append_val(hot->blocks, block);
    return &g_array_index(hot->blocks, struct block, hot->blocks->len - 1);
}

/* A library that is closed and opened again usually comes back beside its old block. */
static uint64_t find_old_block(const struct hot *hot, const GArray *maps,
                               const struct variant *variant, uint64_t bias)
{
    for (unsigned i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);

        for (unsigned b = 0; hot__owns(hot, mapping) && b < hot->blocks->len; b++) {
            const struct block *block = &g_array_index(hot->blocks, struct block, b);

            if (block->variant == variant && block->offset == mapping->offset &&
                block->distance == mapping->start - bias)
                return mapping->start;
        }
    }
    return 0;
}

static bool map_block(struct hot_visit *visit, const struct image *image,
                      const struct variant *variant, GError **error)
{
    struct stub_setup *setup = &visit->setup;
    size_t size = whole_pages(variant->layout->code->len);
    long result = -EEXIST;
    uint64_t start, end;

    binary__extent(image->plan->binary, &start, &end);
    for (int attempt = 0; attempt < MAP_ATTEMPTS && result == -EEXIST; attempt++) {
        g_autoptr(GArray) maps = maps__read(visit->tid, error);

        if (!maps)
            return false;
        setup->address = find_old_block(visit->hot, maps, variant, setup->bias);
        if (setup->address)
            return true;
        setup->address = find_room(maps, start + setup->bias, end + setup->bias, size);
        if (!setup->address)
            return fail(error, ENOMEM, "it has no free memory near its code");
        result = REMOTE_CALL(
            visit->remote, SYS_mmap, setup->address, size, PROT_READ | PROT_EXEC,
            MAP_PRIVATE | MAP_FIXED_NOREPLACE, visit->their_fd,
            block_for(visit->hot, image, variant, setup->address - setup->bias)->offset);
    }
    return result >= 0 || fail(error, -result, "it cannot map the stubs: %s", g_strerror(-result));
}

static bool code_equals(int memory, uint64_t address, const uint8_t *expected, size_t size)
{
    g_autofree uint8_t *actual = g_malloc(size);

    return memory__read(memory, address, actual, size) && memcmp(actual, expected, size) == 0;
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

static bool write_code(const struct hot_visit *visit, const struct image *image,
                       const struct variant *variant, GError **error)
{
    const struct stub_setup *setup = &visit->setup;
    struct assembly *assembly =
        assembly__new(image->plan->binary, image->placement, variant->first_counter, *setup);
    bool written =
        memory__write(visit->memory, setup->address, assembly->code->data, assembly->code->len);

    for (unsigned i = 0; written && i < assembly->patches->len; i++) {
        const struct patch *patch = &g_array_index(assembly->patches, struct patch, i);
        g_autofree uint8_t *bytes = patch_bytes(patch, setup->address - setup->bias);

        written = memory__write(visit->memory, window__address(patch->window) + setup->bias, bytes,
                                window__size(patch->window));
    }
    assembly__free(assembly);
    return written || fail(error, errno, "its code cannot be written: %m");
}

static bool prepare_variant(const struct hot_visit *visit, const struct image *image,
                            struct variant *variant, GError **error)
{
    struct hot *hot = visit->hot;

    if (variant->layout)
        return true;
    if (hot->frozen || hot->counters_used + image->placement->counter_count > COUNTERS_PER_ROW)
        return fail(error, ENOSPC, "more than %zu sites are asked for", COUNTERS_PER_ROW / 2);
    variant->first_counter = hot->counters_used;
    hot->counters_used += image->placement->counter_count;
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
        is_pristine(visit, image, variant, error) && map_block(visit, image, variant, error) &&
        write_code(visit, image, variant, error))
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
