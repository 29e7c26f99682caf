/* Jobs go to and fro over a socket: a GLib queue would take locks outside the fork guard. */
#include "serve/renderer.h"

#include <errno.h>
#include <glib-unix.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/fork_guard.h"

struct job {
    struct rendering rendering;
    GBytes *output;
};

struct renderer {
    int main_end, thread_end;
    pthread_t thread;
    guint watch;
};

/* The server admits so few jobs at a time that the socket is never full. */
static void send_job(int fd, const struct job *job)
{
    TEMP_FAILURE_RETRY(send(fd, job, sizeof(*job), MSG_NOSIGNAL));
}

static bool receive_job(int fd, struct job *job)
{
    return TEMP_FAILURE_RETRY(recv(fd, job, sizeof(*job), 0)) == sizeof(*job);
}

static GBytes *render(const struct rendering *rendering)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    struct views *views;
    bool failed;

    if (!out)
        return NULL;
    views = views__new(rendering->profile);
    views->start_unix_ns = rendering->start_unix_ns;
    rendering->write(views, out);
    views__free(views);
    failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return g_bytes_new_take(bytes, size);
    free(bytes);
    return NULL;
}

static void *work(void *context)
{
    const struct renderer *renderer = context;
    struct job job;

    while (receive_job(renderer->thread_end, &job)) {
        fork_guard__enter();
        job.output = render(&job.rendering);
        profile__free(job.rendering.profile);
        fork_guard__leave();
        send_job(renderer->thread_end, &job);
        /* One large page would otherwise raise the agent's memory for good. */
        malloc_trim(0);
    }
    shutdown(renderer->thread_end, SHUT_WR);
    return NULL;
}

static gboolean deliver(int fd, GIOCondition condition G_GNUC_UNUSED,
                        gpointer context G_GNUC_UNUSED)
{
    struct job job;

    if (!receive_job(fd, &job))
        return false;
    job.rendering.done(job.rendering.context, job.output);
    return true;
}

struct renderer *renderer__new(GError **error)
{
    g_autofree struct renderer *renderer = g_new0(struct renderer, 1);
    int ends[2], code;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
        error__set(error, errno, "cannot make a socket: %m; raise ulimit -n");
        return NULL;
    }
    renderer->main_end = ends[0];
    renderer->thread_end = ends[1];
    code = pthread_create(&renderer->thread, NULL, work, renderer);
    if (code) {
        error__set(error, code, "cannot start a thread: %s; raise ulimit -u", g_strerror(code));
        close(ends[0]);
        close(ends[1]);
        return NULL;
    }
    renderer->watch = g_unix_fd_add(renderer->main_end, G_IO_IN, deliver, NULL);
    return g_steal_pointer(&renderer);
}

void renderer__free(struct renderer *renderer)
{
    if (!renderer)
        return;
    g_source_remove(renderer->watch);
    shutdown(renderer->main_end, SHUT_WR);
    while (deliver(renderer->main_end, G_IO_IN, NULL))
        continue;
    pthread_join(renderer->thread, NULL);
    close(renderer->main_end);
    close(renderer->thread_end);
    g_free(renderer);
}

void renderer__submit(struct renderer *renderer, struct rendering rendering)
{
    send_job(renderer->main_end, &(struct job){.rendering = rendering});
}
