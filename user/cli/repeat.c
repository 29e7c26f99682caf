/* Repeats a command, and merges the runs that succeeded. */
#include "cli/repeat.h"

#include <errno.h>

#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/trial.h"
#include "model/merge.h"

#define MAX_RUNS 10000
/* A GLib timeout counts milliseconds in 32 bits. */
#define MAX_TIMEOUT 4000000

const GOptionEntry *repeat__options(struct repeat *repeat)
{
    const GOptionEntry options[G_N_ELEMENTS(repeat->options)] = {
        {"runs", 0, 0, G_OPTION_ARG_FILENAME, &repeat->typed.runs,
         "Run the command this often, and give the spread of its figures", "N"},
        {"warmup", 0, 0, G_OPTION_ARG_FILENAME, &repeat->typed.warmup,
         "First run it this often without keeping the figures", "N"},
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &repeat->typed.timeout,
         "Kill a run that takes longer, with all that it started", "SECONDS"},
    };

    return memcpy(repeat->options, options, sizeof(options));
}

void repeat__clear(struct repeat *repeat)
{
    g_free(repeat->typed.runs);
    g_free(repeat->typed.warmup);
    g_free(repeat->typed.timeout);
}

bool repeat__wanted(const struct repeat *repeat)
{
    return repeat->typed.runs || repeat->typed.warmup || repeat->typed.timeout;
}

bool repeat__check(struct repeat *repeat, bool plain, GError **error)
{
    repeat->runs = 1;
    if (repeat__wanted(repeat) && !plain)
        return fail(error, EINVAL,
                    "--runs, --warmup and --timeout measure whole runs of a command; give "
                    "-- COMMAND, and leave out --duration and --live");
    return arguments__whole("--runs", repeat->typed.runs, 1, MAX_RUNS, &repeat->runs, error) &&
           arguments__whole("--warmup", repeat->typed.warmup, 0, MAX_RUNS, &repeat->warmup,
                            error) &&
           arguments__decimal("--timeout", repeat->typed.timeout, 0.001, MAX_TIMEOUT,
                              &repeat->timeout, error);
}

static void free_run(gpointer profile)
{
    profile__free(profile);
}

/* Returns the status of the first run that failed, or of what ended the series. */
static int gather(const struct repeat *repeat, const struct session_options *options, bool quiet,
                  GPtrArray *runs, GPtrArray *failures)
{
    int status = 0;

    for (unsigned i = 0; i < repeat->warmup + repeat->runs; i++) {
        bool warms = i < repeat->warmup;
        g_autofree char *which =
            warms ? g_strdup_printf("warm-up %u of %u", i + 1, repeat->warmup)
                  : g_strdup_printf("run %u of %u", i - repeat->warmup + 1, repeat->runs);
        struct trial trial;

        if (!quiet)
            console__say("%s", which);
        trial = trial__run(options, repeat->timeout);
        if (trial.last)
            return trial.status;
        if (trial.failure)
            console__say("%s %s, and is left out", which, trial.failure);
        if (warms) {
            profile__free(trial.profile);
            g_free(trial.failure);
        } else if (trial.profile) {
            g_ptr_array_add(runs, trial.profile);
        } else {
            g_ptr_array_add(failures, g_strconcat(trial.failure, ", and is left out", NULL));
            g_free(trial.failure);
            status = status ? status : trial.status;
        }
    }
    return status;
}

int repeat__profile(const struct repeat *repeat, const struct session_options *options,
                    struct outputs *outputs)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(free_run);
    g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
    int status = gather(repeat, options, outputs__quiet(outputs), runs, failures);
    g_autoptr(GError) error = NULL;
    struct profile *merged;

    if (!runs->len) {
        if (failures->len)
            console__say("no run succeeded, so nothing was written; try the command without --runs "
                         "and --timeout");
        return status;
    }
    merged = runs->len == 1 ? g_ptr_array_steal_index(runs, 0) : merge__profiles(runs, &error);
    if (!merged)
        return console__fail(error);
    for (guint i = 0; i < failures->len; i++)
        runs__add(merged, METRIC_FAILED, failures->pdata[i], figure__exact(1));
    if (!outputs__write(outputs, merged))
        status = EXIT_OWN_FAILURE;
    profile__free(merged);
    return status;
}
