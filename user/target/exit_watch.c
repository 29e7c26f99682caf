/* Waits for a process's exit through a pidfd. */
#include "target/exit_watch.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"

struct exit_watch {
    pid_t pid;
    int fd;
    unsigned source;
    void (*on_exit)(void *context, pid_t pid);
    void *context;
};

static gboolean on_readable(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    struct exit_watch *watch = data;

    watch->source = 0;
    watch->on_exit(watch->context, watch->pid);
    return G_SOURCE_REMOVE;
}

struct exit_watch *exit_watch__new(pid_t pid, void (*on_exit)(void *context, pid_t pid),
                                   void *context, GError **error)
{
    int fd = syscall(SYS_pidfd_open, pid, 0), code = errno;
    struct exit_watch *watch;

    if (fd < 0) {
        long owner = system__status_number(pid, "Tgid");

        if (owner > 0 && owner != pid)
            error__set(error, code, "%d is a thread; give its process, -p %ld", pid, owner);
        else
            error__set(error, code, "cannot watch process %d: %s; check the PID with ps", pid,
                       g_strerror(code));
        return NULL;
    }
    watch = g_new(struct exit_watch, 1);
    *watch = (struct exit_watch){pid, fd, 0, on_exit, context};
    watch->source = g_unix_fd_add(fd, G_IO_IN, on_readable, watch);
    return watch;
}

void exit_watch__free(struct exit_watch *watch)
{
    if (!watch)
        return;
    g_clear_handle_id(&watch->source, g_source_remove);
    close(watch->fd);
    g_free(watch);
}
