/*
 * Signals reach the main loop through a pipe. GLib's own signal sources do not tell who sent one,
 * and a signalfd would need a signal mask that the command would inherit.
 */
#include "cli/interrupts.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <unistd.h>

/* A signal handler has no other way to these. */
static int pipe_ends[2];
static pid_t own_pid;
static volatile sig_atomic_t command_started;

static interrupt_handler *handler;

/* SIGHUP is last, because it alone may stay ignored. */
static const int numbers[] = {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGHUP};

static bool from_terminal(const siginfo_t *info)
{
    /* On a hangup the kernel tells only the session's leader. */
    return info->si_code == SI_KERNEL && !(info->si_signo == SIGHUP && getsid(0) == own_pid);
}

static void on_signal(int number, siginfo_t *info, void *registers G_GNUC_UNUSED)
{
    struct interrupt interrupt = {number, command_started && from_terminal(info)};
    int saved = errno;

    if (getpid() != own_pid) {
        /* This is the command, between fork and exec. */
        signal(number, SIG_DFL);
        raise(number);
    } else if (write(pipe_ends[1], &interrupt, sizeof(interrupt)) < 0) {
        /* The pipe is full, so the loop has been told already. */
    }
    errno = saved;
}

static gboolean on_readable(int fd, GIOCondition condition G_GNUC_UNUSED, gpointer context)
{
    struct interrupt interrupt;

    if (read(fd, &interrupt, sizeof(interrupt)) == sizeof(interrupt))
        handler(&interrupt, context);
    return G_SOURCE_CONTINUE;
}

static void catch_signal(int number)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};

    sigaction(number, &action, NULL);
}

bool interrupts__catch(GError **error)
{
    if (pipe2(pipe_ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return fail(error, errno, "cannot make a pipe: %m; raise ulimit -n");
    own_pid = getpid();
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction old;

        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            catch_signal(numbers[i]);
    }
    return true;
}

void interrupts__deliver(interrupt_handler *new_handler, void *context)
{
    sigset_t set;

    handler = new_handler;
    g_unix_fd_add(pipe_ends[0], G_IO_IN, on_readable, context);
    command_started = true;
    sigemptyset(&set);
    for (const int *number = numbers; *number != SIGHUP; number++) {
        catch_signal(*number);
        sigaddset(&set, *number);
    }
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
