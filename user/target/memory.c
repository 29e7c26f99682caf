/* The memory of another process. */
#include "target/memory.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

int memory__open(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);

    return open(path, O_RDWR | O_CLOEXEC);
}

bool memory__read(int memory, uint64_t address, void *bytes, size_t size)
{
    return pread(memory, bytes, size, address) == (ssize_t)size;
}

bool memory__write(int memory, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(memory, bytes, size, address) == (ssize_t)size;
}
