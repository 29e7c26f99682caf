/* A new thread inherits its signal mask. */
#include "base/worker.h"

#include <signal.h>

GThread *worker__start(const char *name, GThreadFunc run, void *data)
{
    sigset_t all, before;
    GThread *thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread = g_thread_new(name, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}
