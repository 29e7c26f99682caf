/* The main command's options: what to profile, and how. */
#include <errno.h>
#include <stdio.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/repeat.h"
#include "cli/run.h"

#define VERSION "0.2.0"
/* Not a round number, so that samples do not keep step with a program's timers. */
#define DEFAULT_FREQUENCY 999
#define DEFAULT_BUDGET_PERCENT 3
/* The kernel's cpu-clock event fires at most every 10 us. */
#define MAX_FREQUENCY 100000
/* A GLib timeout counts milliseconds in 32 bits. */
#define MAX_SECONDS 4000000

static const struct syntax syntax = {
    .name = "aeprof",
    .operands = "-p PID[,PID...] | -a | --cgroup PATH | -- COMMAND [ARG...]",
    .summary = "Counts and times a program's mailbox, queue and actor operations on each core,\n"
               "and samples its stacks.",
    .epilogue =
        "A FILE of - is standard output; the text report then goes to standard error.\n\n"
        "Other commands:\n"
        "  aeprof report RECORDING...       any output from recordings, merged\n"
        "  aeprof diff BASE NEW             whether NEW is slower, past the noise\n"
        "  aeprof probes BINARY | -p PID    what would be probed, how, and what is missing\n"
        "  aeprof doctor                    what this kernel and these privileges allow",
};

/* The options as they were typed. */
struct request {
    char **pids, **functions, **debug_files;
    char *duration, *frequency, *budget, *event, *cgroup;
    gboolean all, off_cpu, actors, live, exact, patch, no_patch, version;
    struct repeat repeat;
    char **arguments; /* what is left before the "--", from the program's name on */
    char **command;   /* borrowed: what follows the "--", or NULL */
};

static void request__clear(struct request *request)
{
    g_strfreev(request->pids);
    g_strfreev(request->functions);
    g_strfreev(request->debug_files);
    g_free(request->duration);
    g_free(request->frequency);
    g_free(request->budget);
    g_free(request->cgroup);
    g_free(request->event);
    repeat__clear(&request->repeat);
    g_strfreev(request->arguments);
}

static bool request__parse(struct request *request, int argc, char **argv, struct outputs *outputs,
                           GError **error)
{
    const GOptionEntry measuring[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &request->pids,
         "Attach to running processes (repeatable)", "PID[,PID...]"},
        {"all", 'a', 0, G_OPTION_ARG_NONE, &request->all,
         "Profile every process and the kernel; with a command, while that runs", NULL},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &request->cgroup,
         "Attach to all that runs in a cgroup and its descendants", "PATH"},
        {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &request->duration,
         "Stop measuring after this long", "SECONDS"},
        {"frequency", 'F', 0, G_OPTION_ARG_FILENAME, &request->frequency,
         "Samples for each second of CPU time (" G_STRINGIFY(DEFAULT_FREQUENCY) ")", "HZ"},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &request->event,
         "Sample this perf event, such as page-faults, instead of time", "NAME[/period=N/]"},
        {"func", 'f', 0, G_OPTION_ARG_FILENAME_ARRAY, &request->functions,
         "Also count and time these functions (repeatable)", "GLOB"},
        {"debug-file", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->debug_files,
         "Take debug info from this file, or from a twin built with -g (repeatable)", "FILE"},
        {"budget", 0, 0, G_OPTION_ARG_FILENAME, &request->budget,
         "Slowdown allowed for uprobes and sampling (" G_STRINGIFY(DEFAULT_BUDGET_PERCENT) ")",
         "PERCENT"},
        {"exact", 0, 0, G_OPTION_ARG_NONE, &request->exact, "Uprobe every call, at any cost", NULL},
        {"patch", 0, 0, G_OPTION_ARG_NONE, &request->patch,
         "Put hot counters into running processes too, for exact counts", NULL},
        {"no-patch", 0, 0, G_OPTION_ARG_NONE, &request->no_patch,
         "Put no hot counters into the command's code", NULL},
        {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &request->off_cpu,
         "Also measure time blocked and time waiting for a CPU", NULL},
        {"actors", 0, 0, G_OPTION_ARG_NONE, &request->actors,
         "Also follow messages: who sends to whom, backlogs and waits", NULL},
        {"live", 0, 0, G_OPTION_ARG_NONE, &request->live,
         "Show rates and cycles as they change, like top", NULL},
        {0},
    };
    const GOptionEntry about[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &request->version, "Show the version", NULL},
        {0},
    };
    const GOptionEntry *const tables[] = {measuring, repeat__options(&request->repeat),
                                          outputs__options(outputs), about, NULL};
    int own = 0;

    request->arguments = g_new0(char *, argc + 1);
    for (; own < argc && !g_str_equal(argv[own], "--"); own++)
        request->arguments[own] = g_strdup(argv[own]);
    request->command = own + 1 < argc ? argv + own + 1 : NULL;
    return arguments__parse(&syntax, tables, &request->arguments, error);
}

static bool check_target(const struct request *request, GError **error)
{
    bool counts_events = request->event && !g_str_has_suffix(request->event, "-clock");

    if (request->arguments[0] && request->arguments[1])
        return fail(error, EINVAL, "unexpected argument '%s'; put -- before a command to run",
                    request->arguments[1]);
    if (request->patch && request->no_patch)
        return fail(error, EINVAL,
                    "--patch and --no-patch contradict each other; give one of them");
    if (request->pids && request->command)
        return fail(error, EINVAL, "-p and a command cannot be combined; give one of them");
    if (request->cgroup && (request->pids || request->command))
        return fail(error, EINVAL,
                    "--cgroup cannot be combined with -p or a command; give one of them");
    if (request->all && (request->pids || request->cgroup))
        return fail(error, EINVAL, "-a cannot be combined with -p or --cgroup; give one of them");
    if (counts_events && request->off_cpu)
        return fail(error, EINVAL,
                    "--off-cpu measures time, and --event does not; give one of them");
    if (counts_events && request->frequency)
        return fail(error, EINVAL,
                    "-F is the rate of the timer; with --event, write NAME/period=N/ instead");
    if (!request->pids && !request->command && !request->cgroup && !request->all)
        return fail(error, EINVAL, "nothing to profile; give -p PID or -- COMMAND, or see --help");
    return true;
}

static int record(struct request *request, struct outputs *outputs)
{
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GError) error = NULL;
    double seconds = 0, percent = DEFAULT_BUDGET_PERCENT;
    struct session_options options = {
        .command = request->command,
        .cgroup = request->cgroup,
        .everything = request->all,
        .event = request->event,
        .functions = (const char *const *)request->functions,
        .debug_files = request->debug_files,
        .frequency = DEFAULT_FREQUENCY,
        .exact = request->exact,
        .off_cpu = request->off_cpu,
        .actors = request->actors,
        .timeline = outputs__need_timeline(outputs),
        .patch = request->no_patch ? PATCH_NEVER
                 : request->patch  ? PATCH_ALWAYS
                                   : PATCH_LAUNCHED,
    };

    if (!check_target(request, &error) ||
        !arguments__decimal("--duration", request->duration, 0.001, MAX_SECONDS, &seconds,
                            &error) ||
        !arguments__whole("--frequency", request->frequency, 1, MAX_FREQUENCY, &options.frequency,
                          &error) ||
        !arguments__decimal("--budget", request->budget, 0.01, 100, &percent, &error) ||
        !repeat__check(&request->repeat, request->command && !request->duration && !request->live,
                       &error) ||
        !arguments__globs(request->functions, &error) ||
        !arguments__pids(request->pids, pids, &error) || !outputs__open(outputs, &error))
        return console__fail(error);
    options.budget = percent / 100;
    options.pids = (const pid_t *)pids->data;
    options.pid_count = pids->len;
    if (repeat__wanted(&request->repeat))
        return repeat__profile(&request->repeat, &options, outputs);
    return run__profile(options, seconds, request->live, outputs);
}

int record__main(int argc, char **argv)
{
    struct outputs *outputs = outputs__new();
    g_autoptr(GError) error = NULL;
    struct request request = {0};
    int status;

    if (!request__parse(&request, argc, argv, outputs, &error)) {
        status = console__fail(error);
    } else if (request.version) {
        puts("aeprof " VERSION);
        status = console__finish();
    } else {
        status = record(&request, outputs);
    }
    request__clear(&request);
    outputs__free(outputs);
    return status;
}
