/* From the options as they were typed to those of a session. */
#include "cli/measuring.h"

#include <errno.h>

#include "cli/course.h"
#include "engine/sampler/timer.h"

#define DEFAULT_BUDGET_PERCENT 3

struct measuring {
    unsigned default_frequency;
    char **pids, **functions, **debug_files;
    char *duration, *frequency, *budget, *event, *cgroup;
    gboolean all, off_cpu, actors, exact, patch, no_patch;
    char **arguments; /* what is left before the "--", from the program's name on */
    char **command;   /* borrowed: what follows the "--", or NULL */
    GArray *pid_numbers;
};

struct measuring *measuring__new(unsigned default_frequency)
{
    struct measuring *measuring = g_new0(struct measuring, 1);

    measuring->default_frequency = default_frequency;
    measuring->pid_numbers = g_array_new(false, false, sizeof(pid_t));
    return measuring;
}

void measuring__free(struct measuring *measuring)
{
    if (!measuring)
        return;
    g_strfreev(measuring->pids);
    g_strfreev(measuring->functions);
    g_strfreev(measuring->debug_files);
    g_free(measuring->duration);
    g_free(measuring->frequency);
    g_free(measuring->budget);
    g_free(measuring->cgroup);
    g_free(measuring->event);
    g_strfreev(measuring->arguments);
    g_array_unref(measuring->pid_numbers);
    g_free(measuring);
}

bool measuring__parse(struct measuring *measuring, const struct syntax *syntax,
                      const GOptionEntry *const *tables, int argc, char **argv, GError **error)
{
    g_autofree char *frequency_help =
        g_strdup_printf("Samples for each second of CPU time (%u)", measuring->default_frequency);
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &measuring->pids,
         "Attach to running processes (repeatable)", "PID[,PID...]"},
        {"all", 'a', 0, G_OPTION_ARG_NONE, &measuring->all,
         "Profile every process and the kernel; with a command, while that runs", NULL},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &measuring->cgroup,
         "Attach to all that runs in a cgroup and its descendants", "PATH"},
        {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &measuring->duration,
         "Stop measuring after this long", "SECONDS"},
        {"frequency", 'F', 0, G_OPTION_ARG_FILENAME, &measuring->frequency, frequency_help, "HZ"},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &measuring->event,
         "Sample this perf event, such as page-faults, instead of time", "NAME[/period=N/]"},
        {"func", 'f', 0, G_OPTION_ARG_FILENAME_ARRAY, &measuring->functions,
         "Also count and time these functions (repeatable)", "GLOB"},
        {"debug-file", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &measuring->debug_files,
         "Take debug info from this file, or from a twin built with -g (repeatable)", "FILE"},
        {"budget", 0, 0, G_OPTION_ARG_FILENAME, &measuring->budget,
         "Slowdown allowed for uprobes and sampling (" G_STRINGIFY(DEFAULT_BUDGET_PERCENT) ")",
         "PERCENT"},
        {"exact", 0, 0, G_OPTION_ARG_NONE, &measuring->exact, "Uprobe every call, at any cost",
         NULL},
        {"patch", 0, 0, G_OPTION_ARG_NONE, &measuring->patch,
         "Put hot counters into running processes too, for exact counts", NULL},
        {"no-patch", 0, 0, G_OPTION_ARG_NONE, &measuring->no_patch,
         "Put no hot counters into the command's code", NULL},
        {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &measuring->off_cpu,
         "Also measure time blocked and time waiting for a CPU", NULL},
        {"actors", 0, 0, G_OPTION_ARG_NONE, &measuring->actors,
         "Also follow messages: who sends to whom, backlogs and waits", NULL},
        {0},
    };
    g_autoptr(GPtrArray) all = g_ptr_array_new_null_terminated(0, NULL, true);
    int own = 0;

    g_ptr_array_add(all, (void *)entries);
    for (; *tables; tables++)
        g_ptr_array_add(all, (void *)*tables);
    measuring->arguments = g_new0(char *, argc + 1);
    for (; own < argc && !g_str_equal(argv[own], "--"); own++)
        measuring->arguments[own] = g_strdup(argv[own]);
    measuring->command = own + 1 < argc ? argv + own + 1 : NULL;
    return arguments__parse(syntax, (const GOptionEntry *const *)all->pdata, &measuring->arguments,
                            error);
}

static bool check_target(const struct measuring *measuring, GError **error)
{
    bool counts_events = measuring->event && !g_str_has_suffix(measuring->event, "-clock");

    if (measuring->arguments[0] && measuring->arguments[1])
        return fail(error, EINVAL, "unexpected argument '%s'; put -- before a command to run",
                    measuring->arguments[1]);
    if (measuring->patch && measuring->no_patch)
        return fail(error, EINVAL,
                    "--patch and --no-patch contradict each other; give one of them");
    if (measuring->pids && measuring->command)
        return fail(error, EINVAL, "-p and a command cannot be combined; give one of them");
    if (measuring->cgroup && (measuring->pids || measuring->command))
        return fail(error, EINVAL,
                    "--cgroup cannot be combined with -p or a command; give one of them");
    if (measuring->all && (measuring->pids || measuring->cgroup))
        return fail(error, EINVAL, "-a cannot be combined with -p or --cgroup; give one of them");
    if (counts_events && measuring->off_cpu)
        return fail(error, EINVAL,
                    "--off-cpu measures time, and --event does not; give one of them");
    if (counts_events && measuring->frequency)
        return fail(error, EINVAL,
                    "-F is the rate of the timer; with --event, write NAME/period=N/ instead");
    if (!measuring->pids && !measuring->command && !measuring->cgroup && !measuring->all)
        return fail(error, EINVAL, "nothing to profile; give -p PID or -- COMMAND, or see --help");
    return true;
}

bool measuring__read(struct measuring *measuring, struct session_options *options, double *seconds,
                     GError **error)
{
    unsigned frequency = measuring->default_frequency;
    double percent = DEFAULT_BUDGET_PERCENT;

    if (!check_target(measuring, error) ||
        !arguments__decimal("--duration", measuring->duration, 0.001, COURSE_MAX_SECONDS, seconds,
                            error) ||
        !arguments__whole("--frequency", measuring->frequency, 1, TIMER_MAX_FREQUENCY, &frequency,
                          error) ||
        !arguments__decimal("--budget", measuring->budget, 0.01, 100, &percent, error) ||
        !arguments__globs(measuring->functions, error) ||
        !arguments__pids(measuring->pids, measuring->pid_numbers, error))
        return false;
    *options = (struct session_options){
        .command = measuring->command,
        .pids = (const pid_t *)measuring->pid_numbers->data,
        .pid_count = measuring->pid_numbers->len,
        .cgroup = measuring->cgroup,
        .everything = measuring->all,
        .event = measuring->event,
        .functions = (const char *const *)measuring->functions,
        .debug_files = measuring->debug_files,
        .frequency = frequency,
        .budget = percent / 100,
        .exact = measuring->exact,
        .off_cpu = measuring->off_cpu,
        .actors = measuring->actors,
        .patch = measuring->no_patch ? PATCH_NEVER
                 : measuring->patch  ? PATCH_ALWAYS
                                     : PATCH_LAUNCHED,
    };
    return true;
}
