/* The memory of another process. */
#include "target/memory.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "target/threads.h"

#include "base/system.h"

/* Bits of /proc/PID/pagemap. */
#define PAGE_PRESENT (1ULL << 63)
#define PAGE_SWAPPED (1ULL << 62)
#define PAGE_OF_FILE (1ULL << 61)

static int open_memory(pid_t pid, int access)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", threads__living(pid));

    return open(path, access | O_CLOEXEC);
}

int memory__open(pid_t pid)
{
    return open_memory(pid, O_RDWR);
}

int memory__open_to_read(pid_t pid)
{
    return open_memory(pid, O_RDONLY);
}

bool memory__read(int memory, uint64_t address, void *bytes, size_t size)
{
    return pread(memory, bytes, size, address) == (ssize_t)size;
}

bool memory__write(int memory, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(memory, bytes, size, address) == (ssize_t)size;
}

bool *memory__written_pages(pid_t pid, uint64_t start, size_t count)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", pid);
    AUTO_CLOSE int pagemap = open(path, O_RDONLY | O_CLOEXEC);
    g_autofree uint64_t *states = g_new(uint64_t, count);
    bool *written = g_new(bool, count);
    bool known = memory__read(pagemap, start / getpagesize() * sizeof(*states), states,
                              count * sizeof(*states));

    for (size_t i = 0; i < count; i++)
        written[i] =
            !known || ((states[i] & (PAGE_PRESENT | PAGE_SWAPPED)) && !(states[i] & PAGE_OF_FILE));
    return written;
}

void memory__make_present(pid_t tid, uint64_t address, size_t size)
{
    g_autofree void *unused = g_malloc(size);

    process_vm_readv(tid, &(struct iovec){unused, size}, 1, &(struct iovec){(void *)address, size},
                     1, 0);
}
