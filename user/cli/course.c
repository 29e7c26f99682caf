/* Waits for the end of a session, and passes signals on to its command. */
#include "cli/course.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/console.h"
#include "cli/invoker.h"

/* How long an interrupted command has to finish before the report is written without it. */
#define GRACE_MS 2000
/* timeout(1) signals its child and then the child's group. That is one request, not two. */
#define ECHO_MS 100

static void on_target_exit(void *context)
{
    ((struct course *)context)->exited = true;
}

static gboolean set_flag(gpointer flag)
{
    *(bool *)flag = true;
    return G_SOURCE_REMOVE;
}

bool course__start(struct course *course, const struct session_options *options, GError **error)
{
    struct session_options own = *options;

    own.on_exit = on_target_exit;
    own.context = course;
    own.user = invoker__get();
    course->launched = options->command != NULL;
    course->session = session__start(&own, error);
    return course->session != NULL;
}

int course__fail_to_start(const GError *error)
{
    console__fail(error);
    if (error->domain != AEPROF_ERROR || !(error->code & SESSION_EXEC_FAILED))
        return EXIT_OWN_FAILURE;
    return error->code == SESSION_EXEC_FAILED + ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

void course__end_on(struct course *course, const struct interrupt *interrupt)
{
    pid_t command = session__command_pid(course->session);
    uint64_t now = system__now_ns();

    if (interrupt->signal == course->signal && now - course->signal_ns < ECHO_MS * NS_PER_MS)
        return;
    if (command && !(interrupt->from_terminal && getpgid(command) == getpgrp()))
        kill(command, interrupt->signal);
    if (!command || course->signal)
        course->given_up = true;
    if (course->signal)
        return;
    course->signal = interrupt->signal;
    course->signal_ns = now;
    g_timeout_add(GRACE_MS, set_flag, &course->given_up);
}

void course__wait(struct course *course, double seconds)
{
    if (seconds > 0)
        g_timeout_add(ceil(seconds * 1000), set_flag, &course->timed_out);
    while (!course->exited && !course->timed_out && !course->given_up)
        g_main_context_iteration(NULL, true);
}

int course__exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

int course__finish(struct course *course, bool quiet)
{
    pid_t command = session__command_pid(course->session);

    if (!course->launched)
        return 0;
    if (command && !course->signal && !quiet)
        console__say("measuring is over; waiting for the command (PID %d) to end", command);
    while (session__command_pid(course->session) && !course->given_up)
        g_main_context_iteration(NULL, true);
    if (session__command_pid(course->session)) {
        console__say("the command has not ended on SIG%s and still runs as PID %d",
                     sigabbrev_np(course->signal), command);
        return EXIT_SIGNAL_BASE + course->signal;
    }
    return course__exit_status(session__command_status(course->session));
}
