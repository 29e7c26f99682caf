/* `aeprof report`: the outputs of recordings. */
#include <errno.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/outputs.h"
#include "cli/summaries.h"
#include "input/compact.h"
#include "model/merge.h"
#include "recording/recording.h"

static const struct syntax syntax = {
    .name = "aeprof report",
    .operands = "RECORDING...",
    .summary = "Writes any output from a recording that aeprof -o made. Several are merged.",
    .epilogue = "A FILE of - is standard output; the text report then goes to standard error.",
};

static struct profile *load(char *const *paths, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)profile__free);

    for (; paths && *paths; paths++) {
        const char *damage;
        struct profile *run = recording__read(*paths, &damage, error);

        if (!run)
            return NULL;
        if (damage)
            console__say("%s", damage);
        g_ptr_array_add(runs, run);
    }
    if (!runs->len) {
        error__set(error, EINVAL, "nothing to report; give a recording that aeprof -o made");
        return NULL;
    }
    return runs->len == 1 ? g_ptr_array_steal_index(runs, 0) : merge__profiles(runs, error);
}

static int report(char *const *paths, struct outputs *outputs)
{
    g_autoptr(GError) error = NULL;
    struct profile *profile;
    bool written;

    if (paths && !paths[1] && compact__matches(*paths))
        return summaries__show(paths, outputs);
    if (!outputs__open(outputs, &error))
        return console__fail(error);
    profile = load(paths, &error);
    if (!profile && error->code == ENOEXEC && paths && !paths[1] &&
        g_file_test(*paths, G_FILE_TEST_IS_REGULAR))
        return summaries__show(paths, outputs);
    if (!profile)
        return console__fail(error);
    written = outputs__write(outputs, profile);
    profile__free(profile);
    return written ? 0 : EXIT_OWN_FAILURE;
}

int report__main(int argc G_GNUC_UNUSED, char **argv)
{
    struct outputs *outputs = outputs__new();
    g_auto(GStrv) arguments = g_strdupv(argv);
    g_auto(GStrv) paths = NULL;
    g_autoptr(GError) error = NULL;
    gboolean compact = false, trend = false;
    const GOptionEntry options[] = {
        {"compact", 0, 0, G_OPTION_ARG_NONE, &compact,
         "Print the summary of the runs as one line, which report and diff read back", NULL},
        {"trend", 0, 0, G_OPTION_ARG_NONE, &trend,
         "Show each figure across the operands: recordings, compact lines or CSVs, as FILE or "
         "NAME=FILE",
         NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, NULL, NULL},
        {0},
    };
    const GOptionEntry *const tables[] = {outputs__options(outputs), options, NULL};
    int status;

    if (arguments__parse(&syntax, tables, &arguments, &error) && compact && trend)
        error__set(&error, EINVAL, "--compact and --trend cannot be combined; give one of them");
    if (error)
        status = console__fail(error);
    else if (trend)
        status = summaries__trend(paths, outputs);
    else
        status = compact ? summaries__compact(paths, outputs) : report(paths, outputs);
    outputs__free(outputs);
    return status;
}
