/*
 * Looks for the debug files that a binary names, and checks that they are the ones meant.
 *
 * Whoever made the binary chose these paths, and may own the folders. So a path stays inside the
 * root that it is tried in, and only a regular file is opened.
 */
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "base/system.h"
#include "binary/internal.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define MIN_BUILD_ID 2
#define MAX_BUILD_ID 64
/* A sparse file of any size costs its maker nothing, and a checksum reads it all. */
#define MAX_CHECKSUMMED_BYTES (2ULL << 30)

/* How the right file is known. */
struct wanted {
    GBytes *id; /* or, without one on either side: */
    bool has_checksum;
    GElf_Word checksum;
};

static GBytes *new_id(const void *bytes, ssize_t size)
{
    return size >= MIN_BUILD_ID && size <= MAX_BUILD_ID ? g_bytes_new(bytes, size) : NULL;
}

GBytes *binary__build_id(const struct binary *binary)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(binary->elf, &bytes);

    return new_id(bytes, size);
}

bool binary__has_build_id(const struct binary *binary, GBytes *id)
{
    g_autoptr(GBytes) own = binary__build_id(binary);

    return own && g_bytes_equal(own, id);
}

static bool is_wanted(const struct binary *file, const struct wanted *wanted)
{
    g_autoptr(GBytes) id = binary__build_id(file);

    if (!binary__has_own_dwarf(file) && !binary__has_own_symbols(file) &&
        !binary__section(file, ".debug_str", &(GElf_Shdr){0}))
        return false;
    if (id && wanted->id)
        return g_bytes_equal(id, wanted->id);
    return wanted->has_checksum && file->image.size <= MAX_CHECKSUMMED_BYTES &&
           crc32_z(0, file->image.bytes, file->image.size) == wanted->checksum;
}

/* Takes over `fd`, which may be negative. */
static struct binary *accept_file(const struct binary *binary, int fd, const char *path,
                                  const struct wanted *wanted)
{
    struct binary *file = fd >= 0 ? binary__open_debug_file(fd, path) : NULL;

    if (!file || !is_wanted(file, wanted)) {
        binary__unref(file);
        return NULL;
    }
    file->debug.files = binary->debug.files;
    if (binary->debug.root >= 0)
        file->debug.root = fcntl(binary->debug.root, F_DUPFD_CLOEXEC, 0);
    return file;
}

static int open_in_root(int root, const char *path)
{
    AUTO_CLOSE int handle = image__find_in_root(root, path);

    return image__reopen_regular(handle);
}

/* Tries the target's root and then ours. Frees `path`. */
static struct binary *try_path(const struct binary *binary, char *path, const struct wanted *wanted)
{
    struct binary *file = accept_file(binary, open_in_root(binary->debug.root, path), path, wanted)
                              ?: accept_file(binary, image__open_regular(path), path, wanted);

    g_free(path);
    return file;
}

static struct binary *try_build_id(const struct binary *binary, GBytes *id)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(id, &size);
    GString *path = g_string_new(SYSTEM_FOLDER "/.build-id/");

    for (size_t i = 0; i < size; i++)
        g_string_append_printf(path, "%02x%s", bytes[i], i ? "" : "/");
    return try_path(binary, g_string_free(g_string_append(path, ".debug"), false),
                    &(struct wanted){.id = id});
}

static struct binary *try_server(const struct binary *binary, GBytes *id)
{
    g_autofree char *name = g_strconcat("the downloaded debug file of ", binary->path, NULL);

    return accept_file(binary, binary__download(binary, id), name, &(struct wanted){.id = id});
}

/* Links are relative to where the file really is. */
static char *folder_of(const struct binary *binary)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", binary->image.fd);
    g_autofree char *path = g_file_read_link(link, NULL);

    return g_path_get_dirname(path ?: binary->path);
}

static struct binary *try_link(const struct binary *binary, const char *prefix, const char *suffix)
{
    g_autoptr(GBytes) id = binary__build_id(binary);
    struct wanted wanted = {.id = id, .has_checksum = true};
    const char *name = dwelf_elf_gnu_debuglink(binary->elf, &wanted.checksum);
    g_autofree char *folder = name ? folder_of(binary) : NULL;
    g_autofree char *own_name = g_path_get_basename(binary->path);

    if (!name || strchr(name, '/') || (!*prefix && !*suffix && g_str_equal(name, own_name)))
        return NULL;
    return try_path(binary, g_build_filename(prefix, folder, suffix, name, NULL), &wanted);
}

struct binary *search__beside(const struct binary *binary)
{
    return try_link(binary, "", "") ?: try_link(binary, "", ".debug");
}

struct binary *search__system(const struct binary *binary)
{
    g_autoptr(GBytes) id = binary__build_id(binary);

    return (id ? try_build_id(binary, id) : NULL) ?: try_link(binary, SYSTEM_FOLDER, "");
}

struct binary *search__servers(const struct binary *binary)
{
    g_autoptr(GBytes) id = binary__build_id(binary);

    return id && binary->image.fd >= 0 ? try_server(binary, id) : NULL;
}

struct binary *search__alternate(const struct binary *file, const Elf_Data *link)
{
    const char *name = link && link->d_buf ? link->d_buf : "";
    size_t length = strnlen(name, link ? link->d_size : 0);
    g_autoptr(GBytes) id =
        length ? new_id(name + length + 1, (ssize_t)(link->d_size - length - 1)) : NULL;
    g_autofree char *folder = folder_of(file);

    if (!id)
        return NULL;
    return try_path(file, g_build_filename(g_path_is_absolute(name) ? "" : folder, name, NULL),
                    &(struct wanted){.id = id})
               ?: try_build_id(file, id) ?: try_server(file, id);
}
