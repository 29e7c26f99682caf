/* One lock, which a fork takes too. */
#include "base/fork_guard.h"

#include <glib.h>
#include <pthread.h>

static GMutex lock;

void fork_guard__enter(void)
{
    g_mutex_lock(&lock);
}

void fork_guard__leave(void)
{
    g_mutex_unlock(&lock);
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(fork_guard__enter, fork_guard__leave, fork_guard__leave);
}
