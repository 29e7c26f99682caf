/* aeprof doctor: what works here, what follows from that, and the cure for the rest. */
#include <errno.h>

#include "cli/arguments.h"
#include "cli/checks.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/invoker.h"
#include "output/text.h"

#define EXIT_NOTHING_WORKS 1

static const struct syntax syntax = {
    .name = "aeprof doctor",
    .summary =
        "Tries what this kernel and these privileges allow, on a child of its own, and says\n"
        "how to enable the rest. It changes no setting.",
    .epilogue = "The exit status is 0 if a command can be profiled, and 1 if not.",
};

static bool works(const struct finding *findings, enum check check)
{
    return !findings[check].error;
}

static void print_finding(const struct finding *finding)
{
    g_autofree char *setting = text__printable(finding->setting);

    printf("  %-4s %-*s%s\n", finding->error ? "NO" : "ok", *setting ? 23 : 0, finding->name,
           setting);
    if (finding->error)
        text__paragraph(stdout, "         ", finding->error->message);
}

static const char *launching(const struct finding *findings)
{
    bool uprobes = works(findings, CHECK_UPROBES);

    if (!works(findings, CHECK_SAMPLING))
        return "no: it needs sampling";
    if (!works(findings, CHECK_HOT_COUNTERS))
        return uprobes ? "yes, but hot sites are estimated or withheld without hot counters"
                       : "stacks only: counts need hot counters or uprobes";
    return uprobes ? "yes, with exact counts"
                   : "yes, with exact counts from hot counters; other sites need uprobes";
}

static const char *attaching(const struct finding *findings)
{
    if (!works(findings, CHECK_SAMPLING))
        return "no: it needs sampling";
    if (!works(findings, CHECK_BPF))
        return "only to your own processes, and counts need --patch";
    return works(findings, CHECK_UPROBES) ? "yes; hot sites are estimated or withheld"
                                          : "stacks only: counts need uprobes or --patch";
}

static const char *patching(const struct finding *findings)
{
    if (!works(findings, CHECK_SAMPLING))
        return "no: it needs sampling";
    return works(findings, CHECK_TRACE_OTHER) && works(findings, CHECK_HOT_COUNTERS)
               ? "yes, with exact counts, unless the target has a seccomp filter or a debugger"
               : "no: it needs ptrace of others and hot counters";
}

static void print_findings(const struct finding *findings)
{
    puts("=== This Kernel and These Privileges ===");
    for (enum check check = 0; check < CHECK_COUNT; check++)
        print_finding(&findings[check]);
    puts("\n=== What Follows ===");
    text__paragraph(stdout, "Launching: ", launching(findings));
    text__paragraph(stdout, "Attaching: ", attaching(findings));
    text__paragraph(stdout, "--patch:   ", patching(findings));
    if (invoker__get())
        text__paragraph(stdout, "Under sudo, a launched command runs as ", invoker__get()->name);
}

int doctor__main(G_GNUC_UNUSED int argc, char **argv)
{
    const GOptionEntry *const tables[] = {NULL};
    g_auto(GStrv) arguments = g_strdupv(argv);
    struct finding findings[CHECK_COUNT];
    g_autoptr(GError) error = NULL;
    int status;

    if (arguments__parse(&syntax, tables, &arguments, &error) && arguments[1])
        error__set(&error, EINVAL, "unexpected argument '%s'; doctor takes none", arguments[1]);
    if (error || !checks__run(findings, &error))
        return console__fail(error);
    print_findings(findings);
    status = console__finish();
    if (status == 0 && !works(findings, CHECK_SAMPLING))
        status = EXIT_NOTHING_WORKS;
    checks__clear(findings);
    return status;
}
