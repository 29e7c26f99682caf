/* The output options, and the outputs that they ask for. */
#include "cli/outputs.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli/browser.h"
#include "cli/console.h"
#include "cli/destination.h"
#include "cli/sources.h"

struct output {
    const struct format *format;
    const char *path;
    struct destination *destination;
};

struct outputs {
    gboolean quiet, open, source;
    char **paths[FORMAT_COUNT];
    GOptionEntry options[FORMAT_COUNT + 4];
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
            .short_name = formats[i].letter,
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
    outputs->options[FORMAT_COUNT + 1] = (GOptionEntry){
        .long_name = "source",
        .arg_data = &outputs->source,
        .description = "Put the source text of the sampled lines in the page of --html",
    };
    outputs->options[FORMAT_COUNT + 2] = (GOptionEntry){
        .long_name = "open",
        .arg_data = &outputs->open,
        .description = "Show the page of --html in your browser",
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

char *const *outputs__paths(const struct outputs *outputs, size_t format)
{
    return outputs->paths[format];
}

bool outputs__quiet(const struct outputs *outputs)
{
    return outputs->quiet;
}

bool outputs__need_timeline(const struct outputs *outputs)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (outputs->paths[i] && formats[i].timeline)
            return true;
    return false;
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

/* The first output of --html, or NULL. */
static const struct output *page_of(const struct outputs *outputs)
{
    for (guint i = 0; i < outputs->opened->len; i++)
        if (output_at(outputs, i)->format->write == html__write)
            return output_at(outputs, i);
    return NULL;
}

static bool check_page(const struct outputs *outputs, GError **error)
{
    const struct output *page = page_of(outputs);

    if (outputs->open && !(page && destination__is_file(page->destination)))
        return fail(error, EINVAL, "--open needs a page in a file; add --html FILE");
    return page || !outputs->source ||
           fail(error, EINVAL, "--source is for the page; add --html FILE");
}

bool outputs__open(struct outputs *outputs, GError **error)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        for (char **path = outputs->paths[i]; path && *path; path++)
            if (!add_output(outputs, &formats[i], *path, error))
                return false;
    if (!check_page(outputs, error))
        return false;
    if (outputs->quiet)
        return true;
    if (!is_taken(outputs, STDOUT_FILENO))
        return add_output(outputs, &text_report, "-", error);
    return is_taken(outputs, STDERR_FILENO) ||
           add_output(outputs, &text_report, "/dev/stderr", error);
}

/* Writes each output of `chosen`, an array of struct output. */
static bool write_all(const GArray *chosen, const struct profile *profile, bool source)
{
    struct views *views = views__new(profile);
    bool all = true;

    if (source)
        views->sources = sources__read(profile);
    /* A closed pipe or a limit on file size is then an error of one output, not the end of all. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    console__status("");
    /* Files come first: a stream's reader may keep us waiting, or look for them when it is done. */
    for (int files = true; files >= false; files--) {
        for (guint i = 0; i < chosen->len; i++) {
            const struct output *output = &g_array_index(chosen, struct output, i);
            g_autoptr(GError) error = NULL;

            if (destination__is_file(output->destination) == files &&
                !destination__write(output->destination, output->format->write, views, &error)) {
                console__fail(error);
                all = false;
            }
        }
    }
    views__free(views);
    return all;
}

bool outputs__write(struct outputs *outputs, const struct profile *profile)
{
    bool all = write_all(outputs->opened, profile, outputs->source);

    if (all && outputs->open)
        browser__open(page_of(outputs)->path);
    return all;
}

static void save_to(const GArray *chosen, const struct profile *profile, bool source, bool silently)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint i = 0; i < chosen->len; i++)
        g_string_append_printf(
            names, "%s%s", i ? ", " : "",
            destination__name(g_array_index(chosen, struct output, i).destination));
    if (write_all(chosen, profile, source) && !silently)
        console__say("saved %.1f s to %s", profile->seconds, names->str);
}

static void save_to_new_file(const struct profile *profile)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stem = g_date_time_format(now, "aeprof-%Y%m%d-%H%M%S");
    g_autofree char *path = g_strconcat(stem, ".txt", NULL);
    g_autoptr(GArray) chosen = g_array_new(false, true, sizeof(struct output));
    g_autoptr(GError) error = NULL;
    struct output output = {.format = &text_report};

    for (unsigned number = 2; access(path, F_OK) == 0; number++) {
        g_free(path);
        path = g_strdup_printf("%s-%u.txt", stem, number);
    }
    output.destination = destination__open(path, &error);
    if (output.destination)
        save_to(g_array_append_val(chosen, output), profile, false, false);
    else
        console__fail(error);
    destination__free(output.destination);
}

void outputs__save(struct outputs *outputs, const struct profile *profile, bool live)
{
    g_autoptr(GArray) chosen = g_array_new(false, true, sizeof(struct output));

    for (guint i = 0; i < outputs->opened->len; i++) {
        const struct output *output = output_at(outputs, i);

        if (!live ||
            (output->format != &text_report && !destination__is_terminal(output->destination)))
            g_array_append_val(chosen, *output);
    }
    if (chosen->len)
        save_to(chosen, profile, outputs->source, outputs->quiet && !live);
    else
        save_to_new_file(profile);
}

static bool is_checkpointed(const struct output *output)
{
    return output->format->checkpointed && destination__is_file(output->destination);
}

bool outputs__have_checkpoints(const struct outputs *outputs)
{
    for (guint i = 0; i < outputs->opened->len; i++)
        if (is_checkpointed(output_at(outputs, i)))
            return true;
    return false;
}

bool outputs__checkpoint(const struct outputs *outputs, const struct profile *profile,
                         GError **error)
{
    signal(SIGXFSZ, SIG_IGN);
    for (guint i = 0; i < outputs->opened->len; i++) {
        const struct output *output = output_at(outputs, i);

        if (is_checkpointed(output) &&
            !destination__write(output->destination, output->format->write,
                                &(struct views){.profile = profile}, error))
            return false;
    }
    return true;
}
