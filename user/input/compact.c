/* The compact line's reader. */
#include "input/compact.h"

#include <errno.h>
#include <jansson.h>

/* {"aeprof" in base64. */
#define OPENING "eyJhZXByb2Yi"
#define MAX_NUMBER 1e40

bool compact__matches(const char *text)
{
    return g_str_has_prefix(text + strspn(text, " \t\r\n\""), OPENING);
}

static bool take_numbers(struct series *series, const json_t *row)
{
    struct spread *spread = &series->spread;
    double *const fields[] = {
        &spread->mean,          &spread->deviation,     &spread->min,
        &spread->p95,           &spread->p99,           &spread->max,
        &spread->trimmed.value, &spread->trimmed.error, &spread->trimmed.freedom,
        &series->doubt,
    };
    const size_t first = 4;

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const json_t *number = json_array_get(row, first + i);

        *fields[i] = json_number_value(number);
        if (!json_is_number(number) || *fields[i] < 0 || *fields[i] > MAX_NUMBER)
            return false;
    }
    return true;
}

static bool take_row(struct digest *digest, json_t *row)
{
    const char *key, *name;
    json_t *why;
    int runs;

    if (json_unpack(row, "[s s i o]", &key, &name, &runs, &why) != 0 || runs < 0)
        return false;
    for (enum metric metric = 0; metric < METRIC_KINDS; metric++) {
        if (g_strcmp0(key, metric__key(metric)) == 0) {
            struct series *series = digest__series(digest, metric, name);

            series->runs = runs;
            series->why = digest__text(digest, json_string_value(why));
            return !runs || take_numbers(series, row);
        }
    }
    return true; /* a later release may add metrics */
}

static bool take_root(struct digest *digest, json_t *root)
{
    json_t *notes, *figures;
    int origin, runs, failed;
    const char *target;

    if (json_unpack(root, "{ss si s{si si so so}}", "target", &target, "origin", &origin, "runs",
                    "count", &runs, "failed", &failed, "notes", &notes, "figures", &figures) != 0 ||
        origin < 0 || origin > ORIGIN_MACROS || runs < 0 || failed < 0 || !json_is_array(figures))
        return false;
    digest->target = digest__text(digest, target);
    digest->origin = origin;
    digest->runs = runs;
    digest->failed = failed;
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const char *note = json_string_value(json_array_get(notes, i));

        if (note)
            g_ptr_array_add(digest->notes, (gpointer)digest__text(digest, note));
    }
    for (size_t i = 0; i < json_array_size(figures); i++)
        if (!take_row(digest, json_array_get(figures, i)))
            return false;
    return true;
}

struct digest *compact__read(const char *text, GError **error)
{
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(text, &size);
    json_t *root = json_loadb((const char *)bytes, size, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(root, "aeprof"));
    struct digest *digest = digest__new();

    if (version != DIGEST_VERSION || !take_root(digest, root)) {
        g_clear_pointer(&digest, digest__free);
        error__set(error, EINVAL, "%s",
                   version > DIGEST_VERSION
                       ? "its compact line is from a newer aeprof; use that to read it"
                       : "its compact line is cut off or damaged; give one whole line");
    }
    json_decref(root);
    return digest;
}
