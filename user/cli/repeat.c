/* Repeats a command, and merges the runs that succeeded. */
#include "cli/repeat.h"

#include <errno.h>

#include "base/system.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/course.h"
#include "cli/trial.h"
#include "model/merge.h"

#define CHECKPOINT_SECONDS 5
#define MAX_RUNS 10000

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
           arguments__decimal("--timeout", repeat->typed.timeout, 0.001, COURSE_MAX_SECONDS,
                              &repeat->timeout, error);
}

struct harvest {
    struct outputs *outputs;
    GPtrArray *runs;     /* struct profile: those that succeeded */
    GPtrArray *failures; /* how the others ended, until there is a profile to note it in */
    int status;          /* of the first run that failed, or of what ended the series */
    uint64_t saved_ns;
};

/* Writes every output, or only the recordings. There is at least one run. */
static bool write_runs(struct harvest *harvest, bool all)
{
    struct profile *first = harvest->runs->pdata[0], *merged;
    g_autoptr(GError) error = NULL;
    bool written;

    for (guint i = 0; i < harvest->failures->len; i++)
        runs__add(first, METRIC_FAILED, harvest->failures->pdata[i], figure__exact(1));
    g_ptr_array_set_size(harvest->failures, 0);
    merged = harvest->runs->len == 1 ? first : merge__profiles(harvest->runs, &error);
    written = merged && (all ? outputs__write(harvest->outputs, merged)
                             : outputs__checkpoint(harvest->outputs, merged, &error));
    if (error)
        console__fail(error);
    if (merged != first)
        profile__free(merged);
    harvest->saved_ns = system__now_ns();
    return written;
}

static void keep(struct harvest *harvest, struct trial *trial)
{
    if (trial->profile)
        g_ptr_array_add(harvest->runs, g_steal_pointer(&trial->profile));
    else
        g_ptr_array_add(harvest->failures, g_strconcat(trial->failure, ", and is left out", NULL));
    if (!harvest->status)
        harvest->status = trial->status;
    if (harvest->runs->len && outputs__have_checkpoints(harvest->outputs) &&
        system__now_ns() - harvest->saved_ns > CHECKPOINT_SECONDS * NS_PER_SECOND)
        write_runs(harvest, false);
}

static void gather(const struct repeat *repeat, const struct session_options *options,
                   struct harvest *harvest)
{
    for (unsigned i = 0; i < repeat->warmup + repeat->runs; i++) {
        bool warms = i < repeat->warmup;
        g_autofree char *which =
            warms ? g_strdup_printf("warm-up %u of %u", i + 1, repeat->warmup)
                  : g_strdup_printf("run %u of %u", i - repeat->warmup + 1, repeat->runs);
        struct trial trial;

        if (!outputs__quiet(harvest->outputs))
            console__say("%s", which);
        trial = trial__run(options, repeat->timeout);
        if (trial.last) {
            harvest->status = trial.status;
            return;
        }
        if (trial.failure)
            console__say("%s %s, and is left out", which, trial.failure);
        if (!warms)
            keep(harvest, &trial);
        profile__free(trial.profile);
        g_free(trial.failure);
    }
}

int repeat__profile(const struct repeat *repeat, const struct session_options *options,
                    struct outputs *outputs)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)profile__free);
    g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
    struct harvest harvest = {outputs, runs, failures, .saved_ns = system__now_ns()};

    gather(repeat, options, &harvest);
    if (runs->len)
        return write_runs(&harvest, true) ? harvest.status : EXIT_OWN_FAILURE;
    if (failures->len)
        console__say("no run succeeded, so nothing was written; try the command without --runs "
                     "and --timeout");
    return harvest.status;
}
