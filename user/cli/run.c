/* The course of one run. */
#include "cli/run.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/checkpoints.h"
#include "cli/console.h"
#include "cli/interrupts.h"
#include "cli/invoker.h"
#include "cli/live.h"
#include "cli/terminal.h"
#include "cli/ticker.h"

/* How long an interrupted command has to finish before the report is written without it. */
#define GRACE_MS 2000
/* timeout(1) signals its child and then the child's group. That is one request, not two. */
#define ECHO_MS 100

struct run {
    struct session *session;
    struct outputs *outputs;
    struct checkpoints *checkpoints;
    struct live *live;     /* while the view is up */
    struct ticker *ticker; /* while progress is shown */
    struct spool *spool;   /* for a command under the view */
    bool paused;
    bool stopped;   /* the measuring is over */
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

static void end_on(struct run *run, const struct interrupt *interrupt)
{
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

static void toggle_pause(struct run *run)
{
    run->paused = !run->paused;
    session__pause(run->session, run->paused);
    if (run->live)
        live__set_paused(run->live, run->paused);
    if (!run->ticker)
        return;
    ticker__set_paused(run->ticker, run->paused);
    console__say(run->paused ? "paused; SIGUSR2 resumes" : "resumed");
}

static void save(struct run *run)
{
    struct profile *profile = session__profile(run->session);

    checkpoints__wait(run->checkpoints);
    outputs__save(run->outputs, profile, run->live != NULL);
    profile__free(profile);
}

static void on_request(void *context, enum live_request request)
{
    struct run *run = context;

    switch (request) {
    case LIVE_PAUSE:
        toggle_pause(run);
        break;
    case LIVE_RESET:
        session__reset(run->session);
        live__restart(run->live);
        console__say("reset: all that was gathered is forgotten");
        break;
    case LIVE_SAVE:
        save(run);
        break;
    case LIVE_QUIT:
        console__say("ending...");
        end_on(run, &(struct interrupt){.signal = SIGTERM});
        break;
    }
}

static void on_interrupt(const struct interrupt *interrupt, void *context)
{
    struct run *run = context;

    if (interrupt->signal != SIGUSR1 && interrupt->signal != SIGUSR2)
        end_on(run, interrupt);
    else if (!run->stopped)
        on_request(run, interrupt->signal == SIGUSR1 ? LIVE_SAVE : LIVE_PAUSE);
}

/* Starts the live view, if `terminal` is not -1, or else the progress. */
static void show(struct run *run, int terminal, double seconds, bool launched)
{
    struct live_options options = {terminal, run->session, run->spool, on_request, run};
    g_autoptr(GError) error = NULL;

    if (terminal >= 0 && (run->live = live__new(&options, &error)))
        return;
    if (error)
        console__fail(error);
    if (run->spool)
        spool__release(run->spool);
    if (outputs__quiet(run->outputs))
        return;
    if (!launched)
        console__say("attached; Ctrl-C ends the run and prints the report");
    run->ticker = ticker__new(seconds, launched);
}

int run__fail_to_start(const GError *error)
{
    console__fail(error);
    if (error->domain != AEPROF_ERROR || !(error->code & SESSION_EXEC_FAILED))
        return EXIT_OWN_FAILURE;
    return error->code == SESSION_EXEC_FAILED + ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static bool report(struct run *run)
{
    struct profile *profile;
    bool written;

    run->stopped = true;
    session__stop(run->session);
    g_clear_pointer(&run->checkpoints, checkpoints__free);
    g_clear_pointer(&run->live, live__free);
    g_clear_pointer(&run->ticker, ticker__free);
    if (run->spool)
        spool__release(run->spool);
    profile = session__profile(run->session);
    written = outputs__write(run->outputs, profile);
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

static bool start(struct run *run, const struct session_options *options, int terminal,
                  GError **error)
{
    if (!interrupts__catch(error))
        return false;
    if (terminal >= 0 && options->command && !(run->spool = spool__new(terminal, error)))
        return false;
    run->session = session__start(options, error);
    if (run->spool)
        spool__restore(run->spool);
    return run->session != NULL;
}

int run__profile(struct session_options options, double seconds, bool live, struct outputs *outputs)
{
    g_autoptr(GError) error = NULL;
    bool quiet = outputs__quiet(outputs), written;
    struct run run = {.outputs = outputs};
    int terminal = live ? terminal__find() : -1, status;

    options.on_exit = on_target_exit;
    options.context = &run;
    options.user = invoker__get();
    if (!start(&run, &options, terminal, &error)) {
        spool__free(run.spool, false);
        return run__fail_to_start(error);
    }
    interrupts__deliver(on_interrupt, &run);

    if (seconds > 0)
        g_timeout_add(ceil(seconds * 1000), set_flag, &run.timed_out);
    if (live && terminal < 0 && !quiet)
        console__say(
            "--live has no terminal; send PID %d SIGUSR1 to save, SIGUSR2 to pause or resume",
            getpid());
    show(&run, terminal, seconds, options.command != NULL);
    run.checkpoints = checkpoints__new(outputs, run.session);
    while (!run.exited && !run.timed_out && !run.given_up)
        g_main_context_iteration(NULL, true);

    written = report(&run);
    status = options.command ? finish_command(&run, quiet) : 0;
    spool__free(run.spool, session__command_pid(run.session) != 0);
    session__free(run.session);
    return written ? status : EXIT_OWN_FAILURE;
}
