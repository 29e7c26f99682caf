/* Reads whole files. GLib's call has no limit on size. */
#include "base/files.h"

#include <errno.h>
#include <stdio.h>

GString *files__read(const char *path, size_t limit, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    FILE *file = fopen(path, "re");
    char block[BUFSIZ];
    int code;

    if (!file) {
        error__set(error, errno, "%m; check its name");
        return NULL;
    }
    while (text->len <= limit && !feof(file) && !ferror(file))
        g_string_append_len(text, block, (gssize)fread(block, 1, sizeof(block), file));
    code = ferror(file) ? errno : 0;
    fclose(file);
    if (code)
        error__set(error, code, "%s; give a file", g_strerror(code));
    else if (text->len > limit)
        error__set(error, EFBIG, "it has more than %zu KB; check its name", limit >> 10);
    else if (!text->len)
        error__set(error, EINVAL, "it is empty; check the step that wrote it");
    else
        return g_steal_pointer(&text);
    return NULL;
}
