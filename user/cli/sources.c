/* Reads the lines around those that the stacks name. The paths come from other people's binaries.
 */
#include "cli/sources.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/invoker.h"

#define LARGEST_FILE (32 << 20)
#define LONGEST_LINE 400
#define CONTEXT_LINES 4

/* O_PATH opens no device and waits for no pipe. Files in /proc have the size 0. */
static char *read_regular(const char *path)
{
    int descriptor = open(path, O_PATH | O_CLOEXEC);
    g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", descriptor);
    struct stat status;
    char *text = NULL;

    if (descriptor < 0)
        return NULL;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        status.st_size <= LARGEST_FILE)
        g_file_get_contents(again, &text, NULL, NULL);
    close(descriptor);
    return text;
}

static void clear_line(gpointer line)
{
    g_free(((struct source_line *)line)->text);
}

/* `wanted` is a set of line numbers. */
static GArray *pick_lines(const char *text, GHashTable *wanted)
{
    GArray *lines = g_array_new(false, false, sizeof(struct source_line));

    g_array_set_clear_func(lines, clear_line);
    for (unsigned number = 1; *text; number++) {
        const char *end = strchrnul(text, '\n');

        if (g_hash_table_contains(wanted, GUINT_TO_POINTER(number))) {
            struct source_line line = {number,
                                       g_strchomp(g_strndup(text, MIN(end - text, LONGEST_LINE)))};

            g_array_append_val(lines, line);
        }
        text = *end ? end + 1 : end;
    }
    return lines;
}

/* From a path to a set of line numbers. */
static GHashTable *wanted_lines(const GArray *frames)
{
    GHashTable *files =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);

    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = &g_array_index(frames, struct frame, i);

        if (!frame->file || !frame->line)
            continue;
        if (!g_hash_table_contains(files, frame->file))
            g_hash_table_insert(files, (gpointer)frame->file, g_hash_table_new(NULL, NULL));
        for (int offset = -CONTEXT_LINES; offset <= CONTEXT_LINES; offset++)
            g_hash_table_add(g_hash_table_lookup(files, frame->file),
                             GUINT_TO_POINTER(frame->line + offset));
    }
    return files;
}

GHashTable *sources__read(const struct profile *profile)
{
    GHashTable *sources =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) files = wanted_lines(profile->frames);
    bool as_invoker = invoker__begin();
    GHashTableIter iterator;
    gpointer path, wanted;

    if (invoker__get() && !as_invoker)
        return sources;
    for (g_hash_table_iter_init(&iterator, files);
         g_hash_table_iter_next(&iterator, &path, &wanted);) {
        g_autofree char *text = read_regular(path);

        if (text)
            g_hash_table_insert(sources, path, pick_lines(text, wanted));
    }
    if (as_invoker)
        invoker__end();
    return sources;
}
