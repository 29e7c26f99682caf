/* Hands the files of --debug-file to the binaries that they fit, and keeps the notes. */
#include "binary/debug_files.h"

#include <errno.h>
#include <fcntl.h>

#include "binary/internal.h"
#include "binary/server.h"
#include "binary/twin.h"

#define MAX_NAMES_IN_NOTE 20

#define MAX_NOTES 100

struct debug_files {
    GPtrArray *given; /* struct binary */
    GHashTable *used; /* those of them that fit a binary */
    GPtrArray *notes;
    struct debug_server server;
};

static bool add_given(struct debug_files *files, const char *path, GError **error)
{
    struct binary *file = binary__open_path(path, error);

    if (!file)
        return false;
    g_ptr_array_add(files->given, file);
    if (!binary__has_own_dwarf(file) && !binary__has_own_symbols(file))
        return fail(error, EINVAL, "%s has no debug info or symbols; give a file built with -g",
                    path);
    file->debug.files = files;
    return true;
}

struct debug_files *debug_files__new(char *const *paths, GError **error)
{
    struct debug_files *files = g_new0(struct debug_files, 1);

    files->given = g_ptr_array_new_with_free_func((GDestroyNotify)binary__unref);
    files->used = g_hash_table_new(NULL, NULL);
    files->notes = g_ptr_array_new_with_free_func(g_free);
    for (; paths && *paths; paths++)
        if (!add_given(files, *paths, error)) {
            g_prefix_error(error, "--debug-file: ");
            debug_files__free(files);
            return NULL;
        }
    return files;
}

void debug_files__free(struct debug_files *files)
{
    if (!files)
        return;
    g_ptr_array_unref(files->given);
    g_hash_table_unref(files->used);
    g_ptr_array_unref(files->notes);
    g_free(files);
}

void binary__note(const struct binary *binary, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (binary->debug.files && binary->debug.files->notes->len < MAX_NOTES)
        g_ptr_array_add(binary->debug.files->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

int binary__download(const struct binary *binary, GBytes *id)
{
    struct debug_files *files = binary->debug.files;
    g_autoptr(GError) error = NULL;
    int fd = files ? debug_server__fetch(&files->server, id, &error) : -1;

    if (error)
        binary__note(binary, "No debug file was downloaded for %s: %s.", binary->path,
                     error->message);
    return fd;
}

static void append_names(GString *list, const char *lead, const GPtrArray *names)
{
    for (unsigned i = 0; i < MIN(names->len, MAX_NAMES_IN_NOTE); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : lead, (const char *)names->pdata[i]);
    if (names->len > MAX_NAMES_IN_NOTE)
        g_string_append_printf(list, " and %u more", names->len - MAX_NAMES_IN_NOTE);
}

static void note_differences(const struct binary *binary)
{
    const struct twin *twin = binary->debug.twin;
    g_autoptr(GString) list = g_string_new(NULL);

    append_names(list, "", twin->differing);
    append_names(list, "; in the twin, ", twin->leftovers);
    binary__note(binary,
                 "The twin %s differs from %s in %u of %u functions, and is not used for: %s. "
                 "Build it from the same source, with the same compiler and flags.",
                 binary->debug.file->path, binary->path, twin->differing->len,
                 twin->differing->len + twin->to_twin->len, list->str);
}

/* Debug info that is known to be the binary's own gives way only to a twin that hides nothing. */
static bool is_better(const struct binary *binary, const struct twin *twin)
{
    if (!twin || (twin->may_hide_operations && binary__has_own_dwarf(binary)))
        return false;
    return !binary->debug.twin || twin->paired_bytes > binary->debug.twin->paired_bytes;
}

static bool adds_to(const struct binary *file, const struct binary *binary)
{
    return binary__has_own_dwarf(file) || !binary__has_own_symbols(binary);
}

static struct binary *best_twin(struct debug_files *files, struct binary *binary)
{
    struct binary *best = NULL;

    for (unsigned i = 0; i < files->given->len; i++) {
        struct binary *file = files->given->pdata[i];
        struct twin *twin = adds_to(file, binary) ? twin__new(binary, file) : NULL;

        if (is_better(binary, twin)) {
            twin__free(binary->debug.twin);
            binary->debug.twin = g_steal_pointer(&twin);
            best = file;
        }
        twin__free(twin);
    }
    return best;
}

static struct binary *same_build(const struct debug_files *files, const struct binary *binary)
{
    g_autoptr(GBytes) id = binary__build_id(binary);
    struct binary *best = NULL;

    for (unsigned i = 0; id && i < files->given->len; i++)
        if (binary__has_build_id(files->given->pdata[i], id) &&
            !(best && binary__has_own_dwarf(best)))
            best = files->given->pdata[i];
    return best;
}

void debug_files__adopt(struct debug_files *files, struct binary *binary, pid_t pid)
{
    g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);
    struct binary *file = same_build(files, binary);

    binary->debug.files = files;
    if (pid)
        binary->debug.root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!file || !binary__has_own_dwarf(file))
        file = best_twin(files, binary) ?: file;
    if (!file || !adds_to(file, binary))
        return;
    g_hash_table_add(files->used, file);
    binary->debug.file = binary__ref(file);
    if (binary->debug.twin && binary->debug.twin->differing->len)
        note_differences(binary);
}

GStrv debug_files__notes(const struct debug_files *files)
{
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();

    for (unsigned i = 0; i < files->given->len; i++) {
        const struct binary *file = files->given->pdata[i];
        g_autofree char *line = g_strdup_printf(
            "The debug file %s was not used: no binary that needs it has its build ID or most of "
            "its code. Give a build with -g of the same source, compiler and flags.",
            file->path);

        if (!g_hash_table_contains(files->used, file))
            g_strv_builder_add(lines, line);
    }
    for (unsigned i = 0; i < files->notes->len; i++)
        g_strv_builder_add(lines, files->notes->pdata[i]);
    return g_strv_builder_end(lines);
}
