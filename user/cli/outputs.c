/* The output options, and the outputs that they ask for. */
#include "cli/outputs.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/destination.h"

struct output {
    const struct format *format;
    const char *path;
    struct destination *destination;
};

struct outputs {
    gboolean quiet;
    char **paths[FORMAT_COUNT];
    GOptionEntry options[FORMAT_COUNT + 2];
    GArray *opened; /* struct output */
};

static void clear_output(gpointer output)
{
    destination__free(((struct output *)output)->destination);
}

struct outputs *outputs__new(void)
{
    struct outputs *outputs = g_new0(struct outputs, 1);

    for (size_t i = 0; i < FORMAT_COUNT; i++)
        outputs->options[i] = (GOptionEntry){
            .long_name = formats[i].option,
            .arg = G_OPTION_ARG_FILENAME_ARRAY,
            .arg_data = &outputs->paths[i],
            .description = formats[i].help,
            .arg_description = "FILE",
        };
    outputs->options[FORMAT_COUNT] = (GOptionEntry){
        .long_name = "quiet",
        .short_name = 'q',
        .arg_data = &outputs->quiet,
        .description = "Print no text report and no progress, only errors",
    };
    outputs->opened = g_array_new(false, true, sizeof(struct output));
    g_array_set_clear_func(outputs->opened, clear_output);
    return outputs;
}

void outputs__free(struct outputs *outputs)
{
    if (!outputs)
        return;
    g_array_unref(outputs->opened);
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        g_strfreev(outputs->paths[i]);
    g_free(outputs);
}

const GOptionEntry *outputs__options(const struct outputs *outputs)
{
    return outputs->options;
}

bool outputs__quiet(const struct outputs *outputs)
{
    return outputs->quiet;
}

static struct output *output_at(const struct outputs *outputs, guint index)
{
    return &g_array_index(outputs->opened, struct output, index);
}

static bool add_output(struct outputs *outputs, const struct format *format, const char *path,
                       GError **error)
{
    struct output output = {format, path, destination__open(path, error)};

    if (!output.destination)
        return false;
    g_array_append_val(outputs->opened, output);
    for (guint i = 0; i + 1 < outputs->opened->len; i++)
        if (destination__clashes(output_at(outputs, i)->destination, output.destination))
            return fail(error, EINVAL,
                        "--%s and --%s would both write to %s; give each its own file",
                        output_at(outputs, i)->format->option, format->option, path);
    return true;
}

static bool is_taken(const struct outputs *outputs, int descriptor)
{
    for (guint i = 0; i < outputs->opened->len; i++)
        if (destination__descriptor(output_at(outputs, i)->destination) == descriptor)
            return true;
    return false;
}

bool outputs__open(struct outputs *outputs, GError **error)
{
    static const struct format report = {.option = "report", .write = report__write};

    for (size_t i = 0; i < FORMAT_COUNT; i++)
        for (char **path = outputs->paths[i]; path && *path; path++)
            if (!add_output(outputs, &formats[i], *path, error))
                return false;
    if (outputs->quiet)
        return true;
    if (!is_taken(outputs, STDOUT_FILENO))
        return add_output(outputs, &report, "-", error);
    return is_taken(outputs, STDERR_FILENO) || add_output(outputs, &report, "/dev/stderr", error);
}

static bool write_kind(struct outputs *outputs, const struct views *views, bool files)
{
    bool all = true;

    for (guint i = 0; i < outputs->opened->len; i++) {
        const struct output *output = output_at(outputs, i);
        g_autoptr(GError) error = NULL;

        if (destination__is_file(output->destination) == files &&
            !destination__write(output->destination, output->format->write, views, &error)) {
            console__fail(error);
            all = false;
        }
    }
    return all;
}

bool outputs__write(struct outputs *outputs, const struct profile *profile)
{
    struct views *views = views__new(profile);
    bool files, streams;

    /* A closed pipe or a limit on file size is then an error of one output, not the end of all. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Files come first: a stream's reader may keep us waiting, or look for them when it is done. */
    files = write_kind(outputs, views, true);
    streams = write_kind(outputs, views, false);
    views__free(views);
    return files && streams;
}
