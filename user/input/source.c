/* Tells the kinds of input apart, by their content. */
#include "input/source.h"

#include <errno.h>

#include "base/files.h"
#include "input/compact.h"
#include "input/csv.h"
#include "recording/recording.h"

#define MAX_TEXT_MB 64
#define GZIP_MAGIC "\x1f\x8b"

static struct digest *read_summary(const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) text = files__read(path, MAX_TEXT_MB << 20, &cause);

    if (!text) {
        if (cause->code == EFBIG)
            error__set(error, EFBIG,
                       "it is no recording, and a CSV may have %d MiB at most; check its name",
                       MAX_TEXT_MB);
        else
            g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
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
