/* One run of the main command. */
#include "cli/run.h"

#include <signal.h>
#include <unistd.h>

#include "cli/checkpoints.h"
#include "cli/console.h"
#include "cli/course.h"
#include "cli/live.h"
#include "cli/terminal.h"
#include "cli/ticker.h"

struct run {
    struct course course;
    struct outputs *outputs;
    struct checkpoints *checkpoints;
    struct live *live;     /* while the view is up */
    struct ticker *ticker; /* while progress is shown */
    struct spool *spool;   /* for a command under the view */
    bool paused;
    bool stopped; /* the measuring is over */
};

static void toggle_pause(struct run *run)
{
    run->paused = !run->paused;
    session__pause(run->course.session, run->paused);
    if (run->live)
        live__set_paused(run->live, run->paused);
    if (!run->ticker)
        return;
    ticker__set_paused(run->ticker, run->paused);
    console__say(run->paused ? "paused; SIGUSR2 resumes" : "resumed");
}

static void save(struct run *run)
{
    struct profile *profile = session__profile(run->course.session);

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
        session__reset(run->course.session);
        live__restart(run->live);
        console__say("reset: all that was gathered is forgotten");
        break;
    case LIVE_SAVE:
        save(run);
        break;
    case LIVE_QUIT:
        console__say("ending...");
        course__end_on(&run->course, &(struct interrupt){.signal = SIGTERM});
        break;
    }
}

static void on_interrupt(const struct interrupt *interrupt, void *context)
{
    struct run *run = context;

    if (interrupt->signal != SIGUSR1 && interrupt->signal != SIGUSR2)
        course__end_on(&run->course, interrupt);
    else if (!run->stopped)
        on_request(run, interrupt->signal == SIGUSR1 ? LIVE_SAVE : LIVE_PAUSE);
}

/* Starts the live view, if `terminal` is not -1, or else the progress. */
static void show(struct run *run, int terminal, double seconds, bool launched)
{
    struct live_options options = {terminal, run->course.session, run->spool, on_request, run};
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

static bool report(struct run *run)
{
    struct profile *profile;
    bool written;

    run->stopped = true;
    session__stop(run->course.session);
    g_clear_pointer(&run->checkpoints, checkpoints__free);
    g_clear_pointer(&run->live, live__free);
    g_clear_pointer(&run->ticker, ticker__free);
    if (run->spool)
        spool__release(run->spool);
    profile = session__profile(run->course.session);
    written = outputs__write(run->outputs, profile);
    profile__free(profile);
    return written;
}

static bool start(struct run *run, const struct session_options *options, int terminal,
                  GError **error)
{
    bool started;

    if (!interrupts__catch(error))
        return false;
    if (terminal >= 0 && options->command && !(run->spool = spool__new(terminal, error)))
        return false;
    started = course__start(&run->course, options, error);
    if (run->spool)
        spool__restore(run->spool);
    return started;
}

int run__profile(struct session_options options, double seconds, bool live, struct outputs *outputs)
{
    g_autoptr(GError) error = NULL;
    bool quiet = outputs__quiet(outputs), written;
    struct run run = {.outputs = outputs};
    int terminal = live ? terminal__find() : -1, status;

    if (!start(&run, &options, terminal, &error)) {
        spool__free(run.spool, false);
        return course__fail_to_start(error);
    }
    interrupts__deliver(on_interrupt, &run);

    if (live && terminal < 0 && !quiet)
        console__say(
            "--live has no terminal; send PID %d SIGUSR1 to save, SIGUSR2 to pause or resume",
            getpid());
    show(&run, terminal, seconds, options.command != NULL);
    run.checkpoints = checkpoints__new(outputs, run.course.session);
    course__wait(&run.course, seconds);

    written = report(&run);
    status = course__finish(&run.course, quiet);
    spool__free(run.spool, session__command_pid(run.course.session) != 0);
    session__free(run.course.session);
    return written ? status : EXIT_OWN_FAILURE;
}
