/*
 * Only our own children are ever signalled. The ID of a child cannot pass to another process before
 * we reap it, and its death makes its children ours.
 */
#include "target/offspring.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "target/threads.h"

void offspring__adopt(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static bool end_children(void)
{
    g_autoptr(GArray) all = threads__processes();
    g_autoptr(GHashTable) killed = g_hash_table_new(NULL, NULL);
    bool any;

    for (guint i = 0; i < all->len; i++) {
        pid_t pid = g_array_index(all, pid_t, i);

        if (system__status_number(pid, "PPid") == getpid() && kill(pid, SIGKILL) == 0)
            g_hash_table_add(killed, GINT_TO_POINTER(pid));
    }
    any = g_hash_table_size(killed);
    /* Any ID will do: a process is not reported before those of its threads that we trace. */
    for (pid_t pid = 1; pid > 0 && g_hash_table_size(killed);) {
        pid = TEMP_FAILURE_RETRY(waitpid(-1, NULL, __WALL));
        g_hash_table_remove(killed, GINT_TO_POINTER(pid));
    }
    return any;
}

void offspring__end(void)
{
    while (end_children())
        continue;
}
