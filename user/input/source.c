/* Tells the kinds of input apart, by their content. */
#include "input/source.h"

#include <errno.h>
#include <stdio.h>

#include "input/compact.h"
#include "input/csv.h"
#include "recording/recording.h"

#define MAX_TEXT_MB 64
#define GZIP_MAGIC "\x1f\x8b"

/* Also from a pipe, and so neither mapped nor read twice. */
static GString *read_text(const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    FILE *file = fopen(path, "re");
    char block[BUFSIZ];
    int code;

    if (!file) {
        error__set(error, errno, "%m; check its name");
        return NULL;
    }
    while (text->len <= MAX_TEXT_MB << 20 && !feof(file) && !ferror(file))
        g_string_append_len(text, block, (gssize)fread(block, 1, sizeof(block), file));
    code = ferror(file) ? errno : 0;
    fclose(file);
    if (code)
        error__set(error, code, "%s; give a file", g_strerror(code));
    else if (text->len > MAX_TEXT_MB << 20)
        error__set(error, EFBIG,
                   "it is no recording, and a CSV may have %d MB at most; check its name",
                   MAX_TEXT_MB);
    else if (!text->len)
        error__set(error, EINVAL, "it is empty; check the step that wrote it");
    else
        return g_steal_pointer(&text);
    return NULL;
}

static struct digest *read_summary(const char *path, GError **error)
{
    g_autoptr(GString) text = read_text(path, error);

    if (!text)
        return NULL;
    if (g_str_has_prefix(text->str, GZIP_MAGIC)) {
        error__set(error, EINVAL,
                   "it is compressed, and no recording in a regular file; "
                   "unpack a CSV, and save a recording to a file first");
        return NULL;
    }
    return compact__matches(text->str) ? compact__read(text->str, error)
                                       : csv__read(text->str, text->len, error);
}

bool source__read(struct source *source, const char *operand, GError **error)
{
    *source = (struct source){0};
    if (compact__matches(operand)) {
        source->digest = compact__read(operand, error);
        g_prefix_error(error, "cannot read an argument: ");
        return source->digest;
    }
    if (g_file_test(operand, G_FILE_TEST_IS_REGULAR)) {
        g_autoptr(GError) refusal = NULL;

        source->profile = recording__read(operand, NULL, &refusal);
        if (source->profile) {
            source->digest = digest__of(source->profile);
            return true;
        }
        if (refusal->code != ENOEXEC) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return false;
        }
    }
    source->digest = read_summary(operand, error);
    g_prefix_error(error, "cannot read %s: ", operand);
    return source->digest;
}

void source__clear(struct source *source)
{
    g_clear_pointer(&source->digest, digest__free);
    g_clear_pointer(&source->profile, profile__free);
}
