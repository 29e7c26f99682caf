/* The memory mappings of a process, and the binaries behind them. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "binary/debug_files.h"

struct file_id {
    uint64_t device, inode;
};

static inline bool file_id__equal(struct file_id a, struct file_id b)
{
    return a.device == b.device && a.inode == b.inode;
}

struct mapping {
    uint64_t start, end, offset;
    struct file_id file; /* zero for anonymous memory */
    char *path;          /* as the process sees it, or [vdso] and the like, or "" */
    bool executable, writable;
    struct binary *binary; /* borrowed from the cache; NULL before maps__resolve, or if not ELF */
    uint64_t bias;         /* address in the process = address in the binary + bias */
};

/* Every mapping of a process or thread, by address: struct mapping, owning the paths. */
GArray *maps__read(pid_t pid, GError **error);
/* The same, from text in the form of /proc/PID/maps. */
GArray *maps__parse(FILE *file);

/* Opens each file once, however many processes map it, and keeps it until it is dropped. */
struct binary_cache;

struct binary_cache *binary_cache__new(void);
/* Has `files` adopt each binary from now on. It must outlive the cache. */
void binary_cache__use(struct binary_cache *cache, struct debug_files *files);
void binary_cache__free(struct binary_cache *cache);

/* Starts a new age. A binary is in use in an age in which it is marked or resolved. */
void binary_cache__age(struct binary_cache *cache);
/* `binary` may be NULL. */
void binary_cache__mark(struct binary_cache *cache, const struct binary *binary);
uint64_t binary_cache__present_age(const struct binary_cache *cache);
/* Whether a process may have had it mapped in that age or a later one. */
bool binary_cache__used_since(const struct binary_cache *cache, const struct binary *binary,
                              uint64_t age);
/* It is never offered for dropping again. */
void binary_cache__pin(struct binary_cache *cache, const struct binary *binary);
/* It takes much memory, so few of its kind are kept once they are out of use. */
void binary_cache__weigh_down(struct binary_cache *cache, const struct binary *binary);
/* The binaries to drop now, of those that are no longer in use. The caller frees the array. */
GPtrArray *binary_cache__surplus(const struct binary_cache *cache);
void binary_cache__drop(struct binary_cache *cache, const struct binary *binary);
/* Whether its file has been deleted or rewritten, so that no new process can run it. */
bool binary_cache__is_obsolete(const struct binary *binary);

/*
 * Sets `binary` and `bias` of an executable mapping, to the very file that is mapped, even if it
 * has been deleted or replaced or lies in another mount namespace. False if there is none.
 */
bool maps__resolve(struct binary_cache *cache, pid_t pid, struct mapping *mapping);
