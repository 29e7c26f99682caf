/* `aeprof report`: the outputs of recordings. */
#include <errno.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/outputs.h"
#include "model/merge.h"
#include "recording/recording.h"

static const struct syntax syntax = {
    .name = "aeprof report",
    .operands = "RECORDING...",
    .summary = "Writes any output from a recording that aeprof -o made. Several are merged.",
    .epilogue = "A FILE of - is standard output; the text report then goes to standard error.",
};

static void free_profile(gpointer profile)
{
    profile__free(profile);
}

static struct profile *load(char *const *paths, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(free_profile);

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

    if (!outputs__open(outputs, &error))
        return console__fail(error);
    profile = load(paths, &error);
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
    const GOptionEntry options[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, NULL, NULL},
        {0},
    };
    const GOptionEntry *const tables[] = {outputs__options(outputs), options, NULL};
    int status = arguments__parse(&syntax, tables, &arguments, &error) ? report(paths, outputs)
                                                                       : console__fail(error);

    outputs__free(outputs);
    return status;
}
