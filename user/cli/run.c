/* The course of one run. */
#include "cli/run.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/console.h"
#include "cli/interrupts.h"
#include "cli/invoker.h"

/* How long an interrupted command has to finish before the report is written without it. */
#define GRACE_MS 2000
/* timeout(1) signals its child and then the child's group. That is one request, not two. */
#define ECHO_MS 100

struct run {
    struct session *session;
    bool exited;    /* the command, or the last PID */
    bool timed_out; /* --duration is over */
    bool given_up;  /* a signal came, and there is no more to wait for */
    int signal;     /* the first one, or 0 */
    uint64_t signal_ns;
};

static void on_target_exit(void *context)
{
    ((struct run *)context)->exited = true;
}

static gboolean set_flag(gpointer flag)
{
    *(bool *)flag = true;
    return G_SOURCE_REMOVE;
}

static void on_interrupt(const struct interrupt *interrupt, void *context)
{
    struct run *run = context;
    pid_t command = session__command_pid(run->session);
    uint64_t now = system__now_ns();

    if (interrupt->signal == run->signal && now - run->signal_ns < ECHO_MS * NS_PER_MS)
        return;
    if (command && !(interrupt->from_terminal && getpgid(command) == getpgrp()))
        kill(command, interrupt->signal);
    if (!command || run->signal) {
        run->given_up = true;
        return;
    }
    run->signal = interrupt->signal;
    run->signal_ns = now;
    g_timeout_add(GRACE_MS, set_flag, &run->given_up);
}

static int fail_to_start(const GError *error)
{
    console__fail(error);
    if (error->domain != AEPROF_ERROR || !(error->code & SESSION_EXEC_FAILED))
        return EXIT_OWN_FAILURE;
    return error->code == SESSION_EXEC_FAILED + ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static bool report(struct run *run, struct outputs *outputs)
{
    struct profile *profile;
    bool written;

    session__stop(run->session);
    profile = session__profile(run->session);
    written = outputs__write(outputs, profile);
    profile__free(profile);
    return written;
}

/* Stays with a command that outlives --duration, as a shell would, and returns its status. */
static int finish_command(struct run *run, bool quiet)
{
    pid_t command = session__command_pid(run->session);
    int status;

    if (command && !run->signal && !quiet)
        console__say("measuring is over; waiting for the command (PID %d) to end", command);
    while (session__command_pid(run->session) && !run->given_up)
        g_main_context_iteration(NULL, true);
    if (session__command_pid(run->session)) {
        console__say("the command has not ended on SIG%s and still runs as PID %d",
                     sigabbrev_np(run->signal), command);
        return EXIT_SIGNAL_BASE + run->signal;
    }
    status = session__command_status(run->session);
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

int run__profile(struct session_options options, double seconds, struct outputs *outputs)
{
    g_autoptr(GError) error = NULL;
    bool quiet = outputs__quiet(outputs), written;
    struct run run = {0};
    int status;

    options.on_exit = on_target_exit;
    options.context = &run;
    options.user = invoker__get();
    if (!interrupts__catch(&error))
        return console__fail(error);
    run.session = session__start(&options, &error);
    if (!run.session)
        return fail_to_start(error);
    interrupts__deliver(on_interrupt, &run);

    if (seconds > 0)
        g_timeout_add(ceil(seconds * 1000), set_flag, &run.timed_out);
    if (!options.command && !quiet)
        console__say("attached; Ctrl-C ends the run and prints the report");
    while (!run.exited && !run.timed_out && !run.given_up)
        g_main_context_iteration(NULL, true);

    written = report(&run, outputs);
    status = options.command ? finish_command(&run, quiet) : 0;
    session__free(run.session);
    return written ? status : EXIT_OWN_FAILURE;
}
