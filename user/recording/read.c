/* Reads a recording part by part, and keeps what was whole if the rest is damaged. */
#include <errno.h>

#include "base/gzip.h"
#include "recording/decode.h"
#include "recording/recording.h"

#define MAX_HEADER_BYTES 4096
#define MAX_PART_BYTES (32 << 20)
/* What a part counts for at least, so that their number has a limit too. */
#define LEAST_PART_BYTES 16384

struct reading {
    const char *path;
    FILE *file;
    struct gzip_reader *gzip;
    GString *text;
    enum gzip_result result; /* of the last part */
    uint64_t bytes;
};

/* NULL unless it is whole and an object. */
static json_t *next_part(struct reading *reading, size_t limit)
{
    json_t *part;

    reading->result = gzip_reader__next(reading->gzip, reading->text, limit);
    reading->bytes += MAX(reading->text->len, LEAST_PART_BYTES);
    if (reading->bytes > RECORDING_MAX_BYTES)
        reading->result = GZIP_TOO_LARGE;
    if (reading->result != GZIP_WHOLE)
        return NULL;
    part = json_loadb(reading->text->str, reading->text->len, 0, NULL);
    if (json_is_object(part))
        return part;
    json_decref(part);
    reading->result = GZIP_CORRUPT;
    return NULL;
}

static bool read_header(struct reading *reading, GError **error)
{
    json_auto_t *header = next_part(reading, MAX_HEADER_BYTES);
    json_int_t version = json_integer_value(json_object_get(header, "version"));

    if (ferror(reading->file))
        return fail(error, errno, "cannot read %s: %m", reading->path);
    if (g_strcmp0(json_string_value(json_object_get(header, "format")), RECORDING_FORMAT) != 0 ||
        version < 1)
        return fail(error, ENOEXEC,
                    "%s is not a recording, or has lost its start; make one with aeprof -o FILE",
                    reading->path);
    if (version > RECORDING_VERSION)
        return fail(error, ENOTSUP,
                    "%s is a version %lld recording, and this aeprof reads up to version %d; "
                    "use a newer aeprof",
                    reading->path, version, RECORDING_VERSION);
    return true;
}

/* Returns how many parts were whole. */
static unsigned read_parts(struct reading *reading, struct decoder *decoder)
{
    unsigned count = 0;

    for (bool ended = false; !ended && !decoder->error; count++) {
        json_auto_t *part = next_part(reading, MAX_PART_BYTES);

        if (!part)
            break;
        decoder->text_bytes += reading->text->len;
        decoder__add(decoder, part, count == 0);
        ended = json_is_true(json_object_get(part, "end"));
    }
    if (!decoder->error)
        decoder__finish(decoder);
    return count;
}

/* A part of a timeline would pass for a program that went idle, so none of it is kept. */
static const char *note_damage(struct profile *profile, const char *path, const char *state)
{
    g_autofree char *note = NULL;
    uint64_t samples = 0;

    for (unsigned i = 0; i < profile->stacks->len; i++)
        samples += g_array_index(profile->stacks, struct stack, i).samples;
    g_array_set_size(profile->timeline, 0);
    note = g_strdup_printf("%s is %s, so this is only what was whole: %u operations, the stacks "
                           "of %" G_GUINT64_FORMAT " of its %" G_GUINT64_FORMAT
                           " samples, and no timeline",
                           path, state, profile->operations->len, samples, profile->samples.kept);
    profile__add_note(profile, "%s", note);
    return profile__text(profile, note);
}

static bool read_profile(struct reading *reading, struct profile *profile, const char **damage,
                         GError **error)
{
    struct decoder decoder = {.profile = profile};
    unsigned parts = read_parts(reading, &decoder);
    g_autoptr(GError) refusal = decoder.error;
    const char *state = reading->result == GZIP_CUT_OFF ? "cut off" : "corrupt";

    if (refusal)
        return fail(error, refusal->code, "cannot read %s: %s; try the aeprof that wrote it",
                    reading->path, refusal->message);
    if (reading->result == GZIP_TOO_LARGE)
        return fail(error, EFBIG,
                    "%s unpacks to more than 32 MiB in one part or 2 GiB in all; "
                    "record a shorter run",
                    reading->path);
    if (reading->result == GZIP_WHOLE)
        return true;
    if (!parts)
        return fail(error, EBADMSG, "%s is %s before its first figure; copy or record it again",
                    reading->path, state);
    if (!damage)
        return fail(error, EBADMSG, "%s is %s; aeprof report shows what is left of it",
                    reading->path, state);
    *damage = note_damage(profile, reading->path, state);
    return true;
}

struct profile *recording__read(const char *path, const char **damage, GError **error)
{
    struct reading reading = {.path = path, .file = fopen(path, "re")};
    struct profile *profile;

    if (damage)
        *damage = NULL;
    if (!reading.file) {
        error__set(error, errno, "cannot open %s: %m", path);
        return NULL;
    }
    reading.gzip = gzip_reader__new(reading.file);
    reading.text = g_string_new(NULL);
    profile = profile__new(0);
    if (!read_header(&reading, error) || !read_profile(&reading, profile, damage, error))
        g_clear_pointer(&profile, profile__free);
    g_string_free(reading.text, true);
    gzip_reader__free(reading.gzip);
    fclose(reading.file);
    return profile;
}
