/* The bytes of a file, safe to read even after someone has truncated it. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"

struct image {
    uint8_t *bytes; /* private to us, and followed by at least one zero */
    size_t size;
    int fd; /* -1 for a copy of memory */
    struct stat status;
    struct guarded_range *guard;
};

/* Opens `path` for reading only if it is a regular file. Returns -1 and sets errno otherwise. */
int image__open_regular(const char *path);
/* The same for a descriptor opened with O_PATH, which stays open. */
int image__reopen_regular(int handle);
/* Opens `path` with O_PATH, and lets no link lead out of `root`. */
int image__find_in_root(int root, const char *path);

/* Takes over `fd`, even when it fails. These three set errno. */
bool image__map(struct image *image, int fd);
bool image__copy(struct image *image, const void *bytes, size_t size);
/* Makes a part immune to later writes to the file. */
bool image__pin(struct image *image, uint64_t offset, uint64_t size);
void image__release(struct image *image);

bool image__holds(const struct image *image, uint64_t offset, uint64_t size);
/* Whether the file has been written to since it was mapped. */
bool image__changed(const struct image *image);
