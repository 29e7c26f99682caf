/*
 * Reads a BPF ring buffer in place. libbpf maps a ring twice in a row, for records that wrap, and
 * a fork inherits both. All of that is resident memory. Here only one record's length is repeated.
 */
#include "engine/sampler/ring.h"

#include <glib.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

struct ring {
    uint64_t *consumed; /* a page of its own */
    uint64_t *produced; /* a page, and then the records */
    size_t bytes, mapped_bytes;
};

static void *map_part(int map, size_t offset, size_t size, int protection)
{
    void *part = mmap(NULL, size, protection, MAP_SHARED, map, (off_t)offset);

    if (part == MAP_FAILED)
        return NULL;
    madvise(part, size, MADV_DONTFORK);
    return part;
}

struct ring *ring__new(int map, size_t bytes, size_t longest)
{
    struct ring *ring = g_new0(struct ring, 1);
    size_t page = getpagesize();

    ring->bytes = bytes;
    ring->mapped_bytes = page + bytes + MIN(BPF_RINGBUF_HDR_SZ + longest, bytes);
    ring->consumed = map_part(map, 0, page, PROT_READ | PROT_WRITE);
    if (ring->consumed)
        ring->produced = map_part(map, page, ring->mapped_bytes, PROT_READ);
    if (!ring->produced)
        g_clear_pointer(&ring, ring__free);
    return ring;
}

void ring__free(struct ring *ring)
{
    if (!ring)
        return;
    if (ring->consumed)
        munmap(ring->consumed, getpagesize());
    if (ring->produced)
        munmap(ring->produced, ring->mapped_bytes);
    g_free(ring);
}

bool ring__read(struct ring *ring, bool (*take)(void *context, const void *record), void *context)
{
    const uint8_t *records = (const uint8_t *)ring->produced + getpagesize();
    uint64_t position = *ring->consumed;
    bool wanted = true;

    while (wanted && position < __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE)) {
        const uint8_t *header = records + (position & (ring->bytes - 1));
        uint32_t word = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
        uint32_t length = word & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;

        if (word & BPF_RINGBUF_BUSY_BIT)
            return false;
        if (word == length)
            wanted = take(context, header + BPF_RINGBUF_HDR_SZ);
        position += BPF_RINGBUF_HDR_SZ + (length + 7) / 8 * 8;
        __atomic_store_n(ring->consumed, position, __ATOMIC_RELEASE);
    }
    return true;
}
