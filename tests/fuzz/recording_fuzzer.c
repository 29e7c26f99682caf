/*
 * Recordings, through to every output, a merge and a comparison. Each line of the input is packed
 * as one part, so that changes get past the checksums. Input that is packed already is left so.
 */
#include "base/gzip.h"
#include "model/merge.h"
#include "output/format.h"
#include "outputs.h"
#include "recording/recording.h"
#include "text.h"

/* A sound recording, to merge and compare with. */
static struct profile *other;

static struct profile *read_input(const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    FILE *file = rewrite(scratch_path());

    if (size && *data == '\x1f')
        data += fwrite(data, 1, size, file);
    for (const uint8_t *newline; data < end; data = newline + (newline < end)) {
        newline = memchr(data, '\n', end - data) ?: end;
        gzip__write(data, newline - data, file);
    }
    fclose(file);
    return recording__read(scratch_path(), &(const char *){NULL}, NULL);
}

static void write_formats(const struct profile *profile)
{
    struct views *views = views__new(profile);

    CHECK(check_text, report__write, views);
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        format_writer *write = formats[i].write;

        if (write == json__write || write == trace__write)
            CHECK(check_json, write, views);
        else if (write == pprof__write || formats[i].checkpointed)
            CHECK(fclose, write, views);
        else
            CHECK(check_text, write, views);
    }
    views__free(views);
}

static void check_saving(const struct profile *profile)
{
    g_autoptr(GError) error = NULL;
    FILE *file = rewrite(scratch_path());

    recording__write(profile, file);
    fclose(file);
    profile__free(recording__read(scratch_path(), NULL, &error));
    g_assert_no_error(error);
}

static void merge(struct profile *first, struct profile *second)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    struct profile *merged;

    g_ptr_array_add(runs, first);
    g_ptr_array_add(runs, second);
    merged = merge__profiles(runs, NULL);
    if (merged) {
        write_formats(merged);
        check_saving(merged);
    }
    profile__free(merged);
}

static void diff(const struct profile *profile)
{
    struct digest *digest = digest__of(profile), *others = digest__of(other);

    write_digests(digest, others);
    if (g_strcmp0(profile->event.name, other->event.name) == 0)
        CHECK(check_text, comparison__write_flames, other, profile);
    digest__free(digest);
    digest__free(others);
}

static void set_up(void)
{
    g_autofree char *seed = g_build_filename(g_getenv("SEEDS"), "plain", NULL);
    g_autofree char *text = NULL;
    gsize size;

    g_assert_true(g_file_get_contents(seed, &text, &size, NULL));
    other = read_input((uint8_t *)text, size);
    g_assert_nonnull(other);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct profile *profile;

    if (!other)
        set_up();
    profile = read_input(data, size);
    if (!profile)
        return 0;
    write_formats(profile);
    check_saving(profile);
    diff(profile);
    /* One merge for each input, as it doubles the time. */
    merge(size % 3 == 1 ? other : profile, size % 3 == 2 ? other : profile);
    profile__free(profile);
    return 0;
}
