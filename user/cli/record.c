/* The main command. */
#include <stdio.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/measuring.h"
#include "cli/repeat.h"
#include "cli/run.h"

#define VERSION "0.2.0"
/* Not a round number, so that samples do not keep step with a program's timers. */
#define DEFAULT_FREQUENCY 999

static const struct syntax syntax = {
    .name = "aeprof",
    .operands = MEASURING_OPERANDS,
    .summary = "Counts and times a program's mailbox, queue and actor operations on each core,\n"
               "and samples its stacks.",
    .epilogue =
        "A FILE of - is standard output; the text report then goes to standard error.\n\n"
        "Other commands:\n"
        "  aeprof report RECORDING...       any output from recordings, merged\n"
        "  aeprof diff BASE NEW             whether NEW is slower, past the noise\n"
        "  aeprof serve TARGET              profile continuously, for Prometheus and pprof\n"
        "  aeprof probes BINARY | -p PID    what would be probed, how, and what is missing\n"
        "  aeprof doctor                    what this kernel and these privileges allow",
};

static int record(struct measuring *measuring, struct repeat *repeat, bool live,
                  struct outputs *outputs)
{
    g_autoptr(GError) error = NULL;
    struct session_options options;
    double seconds = 0;

    if (!measuring__read(measuring, &options, &seconds, &error) ||
        !repeat__check(repeat, options.command && seconds == 0 && !live, &error) ||
        !outputs__open(outputs, &error))
        return console__fail(error);
    options.timeline = outputs__need_timeline(outputs);
    if (repeat__wanted(repeat))
        return repeat__profile(repeat, &options, outputs);
    return run__profile(options, seconds, live, outputs);
}

int record__main(int argc, char **argv)
{
    struct measuring *measuring = measuring__new(DEFAULT_FREQUENCY);
    struct outputs *outputs = outputs__new();
    g_autoptr(GError) error = NULL;
    gboolean live = false, version = false;
    struct repeat repeat = {0};
    const GOptionEntry showing[] = {
        {"live", 0, 0, G_OPTION_ARG_NONE, &live, "Show rates and cycles as they change, like top",
         NULL},
        {0},
    };
    const GOptionEntry about[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &version, "Show the version", NULL},
        {0},
    };
    const GOptionEntry *const tables[] = {showing, repeat__options(&repeat),
                                          outputs__options(outputs), about, NULL};
    int status;

    if (!measuring__parse(measuring, &syntax, tables, argc, argv, &error)) {
        status = console__fail(error);
    } else if (version) {
        puts("aeprof " VERSION);
        status = console__finish();
    } else {
        status = record(measuring, &repeat, live, outputs);
    }
    repeat__clear(&repeat);
    outputs__free(outputs);
    measuring__free(measuring);
    return status;
}
