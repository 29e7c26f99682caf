/*
 * The bytes of a file, safe to read even after someone has truncated it.
 *
 * Files are mapped because we need little of a big one. Reading a page that has been cut off raises
 * SIGBUS, often deep inside libdw, so a handler puts zeros there and lets the reader go on.
 */
#include "binary/image.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
/* libelf edits the headers of sections that it decompresses. */
#define WRITABLE (PROT_READ | PROT_WRITE)

/* Reused but never freed, so that the handler can walk the list without a lock. */
struct guarded_range {
    _Atomic uintptr_t start, end; /* `end` is 0 while the entry is unused */
    struct guarded_range *next;
};

static struct guarded_range *_Atomic guarded;
static struct sigaction earlier_action;
static uintptr_t page_size;
G_LOCK_DEFINE_STATIC(guarded);

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    uintptr_t page = (uintptr_t)info->si_addr & -page_size;

    (void)context;
    for (struct guarded_range *range = guarded; range; range = range->next) {
        uintptr_t end = range->end;

        if (page < end && page >= range->start &&
            mmap((void *)page, page_size, WRITABLE, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
            return;
    }
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

static struct guarded_range *guard(const uint8_t *start, size_t size)
{
    struct sigaction ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, found;
    struct guarded_range *range;

    G_LOCK(guarded);
    if (sigaction(SIGBUS, &ours, &found) == 0 && found.sa_sigaction != on_bus_error)
        earlier_action = found;
    for (range = guarded; range && range->end;)
        range = range->next;
    if (!range) {
        range = g_new0(struct guarded_range, 1);
        range->next = guarded;
        guarded = range;
    }
    range->start = (uintptr_t)start;
    range->end = (uintptr_t)start + size;
    G_UNLOCK(guarded);
    return range;
}

int image__open_regular(const char *path)
{
    /* O_PATH neither waits on a FIFO nor wakes a device's driver. */
    AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);

    return image__reopen_regular(handle);
}

int image__find_in_root(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

    return root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof how);
}

int image__reopen_regular(int handle)
{
    struct stat status;
    char again[64];

    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
        return -1;
    }
    g_snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
    /* O_NONBLOCK, or the holder of a lease on the file could keep us waiting. */
    return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* The extra page ends any string that the file leaves unterminated. */
static bool reserve(struct image *image, size_t size)
{
    void *bytes;

    page_size = getpagesize();
    bytes = mmap(NULL, size + page_size, WRITABLE, ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    image->bytes = bytes;
    image->size = size;
    return true;
}

bool image__map(struct image *image, int fd)
{
    *image = (struct image){.fd = fd};
    if (fstat(fd, &image->status) < 0 ||
        !reserve(image, S_ISREG(image->status.st_mode) ? image->status.st_size : 0))
        return false;
    if (!image->size)
        return true;
    image->guard = guard(image->bytes, image->size);
    return mmap(image->bytes, image->size, WRITABLE, MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED, fd,
                0) != MAP_FAILED;
}

bool image__copy(struct image *image, const void *bytes, size_t size)
{
    *image = (struct image){.fd = -1};
    if (!reserve(image, size))
        return false;
    memcpy(image->bytes, bytes, size);
    return true;
}

bool image__pin(struct image *image, uint64_t offset, uint64_t size)
{
    uint64_t start = offset & -page_size;
    uint64_t length = ((offset + size + page_size - 1) & -page_size) - start;

    if (image->fd < 0 || !size || !image__holds(image, offset, size))
        return true;
    /* Writing to the pages would not do: truncation drops private copies too. */
    return mmap(image->bytes + start, length, WRITABLE, ANONYMOUS | MAP_FIXED, -1, 0) !=
               MAP_FAILED &&
           pread(image->fd, image->bytes + start, length, start) >= 0;
}

void image__release(struct image *image)
{
    if (image->guard)
        image->guard->end = 0;
    if (image->bytes)
        munmap(image->bytes, image->size + page_size);
    system__close(&image->fd);
}

bool image__holds(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset;
}

bool image__changed(const struct image *image)
{
    struct stat now;

    /* Not the change time: deleting or renaming the file moves that, and leaves the bytes. */
    return image->fd >= 0 && fstat(image->fd, &now) == 0 &&
           (now.st_size != image->status.st_size ||
            now.st_mtim.tv_sec != image->status.st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != image->status.st_mtim.tv_nsec);
}
