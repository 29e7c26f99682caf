/* `aeprof report --trend` and `--compact`, and the report of a compact line. */
#include "cli/summaries.h"

#include <errno.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/destination.h"
#include "input/compact.h"
#include "input/source.h"
#include "output/runs.h"
#include "output/trend.h"

/* What can be written of a subject: text, and at most one of the formats. */
struct offer {
    const char *what;
    any_writer *text;
    const char *option;
    any_writer *write;
};

static bool write_to(const char *path, any_writer *writer, const void *subject, bool *took_stdout,
                     GError **error)
{
    struct destination *destination = destination__open(path, error);
    bool written = destination && destination__write_any(destination, writer, subject, error);

    *took_stdout |= written && destination__descriptor(destination) == STDOUT_FILENO;
    destination__free(destination);
    return written;
}

static bool deliver(const struct offer *offer, const void *subject, const struct outputs *outputs,
                    GError **error)
{
    char *const *paths = NULL;
    bool took_stdout = false;

    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        if (g_strcmp0(formats[i].option, offer->option) == 0)
            paths = outputs__paths(outputs, i);
        else if (outputs__paths(outputs, i))
            return fail(error, EINVAL, "--%s cannot be written from %s; leave it out",
                        formats[i].option, offer->what);
    }
    for (; paths && *paths; paths++)
        if (!write_to(*paths, offer->write, subject, &took_stdout, error))
            return false;
    return (outputs__quiet(outputs) && offer->option) ||
           write_to(took_stdout ? "/dev/stderr" : "-", offer->text, subject, &took_stdout, error);
}

static bool check_some(char *const *operands, GError **error)
{
    return (operands && *operands) ||
           fail(error, EINVAL, "nothing to report; give a recording, a compact line or a CSV");
}

static void write_trend(const void *trend, FILE *out)
{
    trend__write_text(trend, out);
}

static void draw_trend(const void *trend, FILE *out)
{
    trend__write_svg(trend, out);
}

/* A file's own name may hold a '=', and so may the end of a compact line. */
static bool add_job(struct trend *trend, const char *operand, GError **error)
{
    bool line = compact__matches(operand);
    const char *sign = line || access(operand, F_OK) == 0 ? NULL : strchr(operand, '=');
    struct source source;

    if (!source__read(&source, sign ? sign + 1 : operand, error))
        return false;
    trend->names[trend->count] = sign   ? g_strndup(operand, sign - operand)
                                 : line ? g_strdup_printf("#%u", trend->count + 1)
                                        : g_strdup(operand);
    if (trend->count && (source.digest->origin == ORIGIN_MACROS) !=
                            (trend->digests[trend->count - 1]->origin == ORIGIN_MACROS))
        console__say("the method seems to change at %s: Aether's own macros count the cost of "
                     "reading the clock, and aeprof does not",
                     trend->names[trend->count]);
    if (source.digest->failed)
        console__say("failed runs in %s: %u", trend->names[trend->count], source.digest->failed);
    trend->digests[trend->count++] = g_steal_pointer(&source.digest);
    source__clear(&source);
    return true;
}

int summaries__trend(char *const *operands, const struct outputs *outputs)
{
    static const struct offer offer = {"a trend", write_trend, "svg", draw_trend};
    g_autoptr(GError) error = NULL;
    struct trend trend = {0};

    if (!check_some(operands, &error))
        return console__fail(error);
    trend.names = g_new0(char *, g_strv_length((char **)operands) + 1);
    trend.digests = g_new0(struct digest *, g_strv_length((char **)operands));
    while (*operands && add_job(&trend, *operands, &error))
        operands++;
    if (!error)
        deliver(&offer, &trend, outputs, &error);
    for (unsigned i = 0; i < trend.count; i++)
        digest__free(trend.digests[i]);
    g_free(trend.digests);
    g_strfreev(trend.names);
    return error ? console__fail(error) : 0;
}

static struct digest *read_one(const char *operand, GError **error)
{
    struct source source;

    source__read(&source, operand, error);
    profile__free(source.profile);
    return source.digest;
}

static struct digest *read_several(char *const *operands, GError **error)
{
    struct profile *all = profile__new(0);
    struct digest *digest;
    struct source source;

    for (; *operands && source__read(&source, *operands, error); operands++) {
        if (!source.profile) {
            error__set(error, EINVAL,
                       "only recordings can be merged, and %.60s is none; give it alone",
                       *operands);
            source__clear(&source);
            break;
        }
        all->target = *all->target ? all->target : profile__text(all, source.profile->target);
        runs__append(all, source.profile);
        source__clear(&source);
    }
    digest = *operands ? NULL : digest__of(all);
    profile__free(all);
    return digest;
}

static int deliver_digest(const struct offer *offer, char *const *operands,
                          const struct outputs *outputs)
{
    g_autoptr(GError) error = NULL;
    struct digest *digest = NULL;

    if (check_some(operands, &error))
        digest = operands[1] ? read_several(operands, &error) : read_one(*operands, &error);
    if (digest)
        deliver(offer, digest, outputs, &error);
    digest__free(digest);
    return error ? console__fail(error) : 0;
}

static void write_line(const void *digest, FILE *out)
{
    runs__write_compact(digest, out);
}

static void write_summary(const void *digest, FILE *out)
{
    runs__write_text(digest, out);
}

static void write_json(const void *digest, FILE *out)
{
    runs__write_json(digest, out);
}

int summaries__compact(char *const *operands, const struct outputs *outputs)
{
    return deliver_digest(&(struct offer){.what = "--compact", .text = write_line}, operands,
                          outputs);
}

int summaries__show(char *const *operands, const struct outputs *outputs)
{
    return deliver_digest(
        &(struct offer){"a compact line or a CSV", write_summary, "json", write_json}, operands,
        outputs);
}
