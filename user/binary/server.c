/*
 * Downloads debug files from the servers in DEBUGINFOD_URLS, and gives up on slow ones.
 *
 * libdebuginfod is loaded on first use, because it brings curl and some 30 other libraries. It runs
 * in a thread that can be left behind, because nothing interrupts its lookup of a host name.
 */
#include "binary/server.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdatomic.h>

#include "base/system.h"
#include "base/worker.h"

#define LIBRARY "libdebuginfod.so.1"
#define MAX_SILENCE_US (2 * G_TIME_SPAN_SECOND)
#define MAX_TOTAL_US (10 * G_TIME_SPAN_SECOND)

#define CALL(name, ...) ((typeof(name) *)dlsym(library, #name))(__VA_ARGS__)

/* The thread and its caller each hold a reference. */
struct download {
    GBytes *id;
    GAsyncQueue *done;
    int fd;
    long received;
    _Atomic gint64 heard_us;
    atomic_bool cancelled;
};

static void *library;

static void download__clear(void *pointer)
{
    struct download *download = pointer;

    g_bytes_unref(download->id);
    g_async_queue_unref(download->done);
    system__close(&download->fd);
}

/* Until a server has answered there is no URL, and `received` only counts rounds of waiting. */
static int on_progress(debuginfod_client *client, long received, G_GNUC_UNUSED long total)
{
    struct download *download = CALL(debuginfod_get_user_data, client);

    if (received > download->received && CALL(debuginfod_get_url, client)) {
        download->received = received;
        download->heard_us = g_get_monotonic_time();
    }
    return download->cancelled;
}

static void *run(void *pointer)
{
    struct download *download = pointer;
    debuginfod_client *client = CALL(debuginfod_begin);
    size_t size;
    const unsigned char *id = g_bytes_get_data(download->id, &size);

    if (client) {
        CALL(debuginfod_set_user_data, client, download);
        CALL(debuginfod_set_progressfn, client, on_progress);
        download->fd = CALL(debuginfod_find_debuginfo, client, id, (int)size, NULL);
        CALL(debuginfod_end, client);
    }
    g_async_queue_push(download->done, download);
    g_atomic_rc_box_release_full(download, download__clear);
    return NULL;
}

static struct download *start(GBytes *id)
{
    struct download *download = g_atomic_rc_box_new0(struct download);

    download->id = g_bytes_ref(id);
    download->done = g_async_queue_new();
    download->fd = -1;
    download->heard_us = g_get_monotonic_time();
    g_thread_unref(worker__start("debuginfod", run, g_atomic_rc_box_acquire(download)));
    return download;
}

static bool finishes(struct download *download, gint64 deadline_us)
{
    for (;;) {
        gint64 left =
            MIN(deadline_us, download->heard_us + MAX_SILENCE_US) - g_get_monotonic_time();

        if (left <= 0)
            return false;
        if (g_async_queue_timeout_pop(download->done, left))
            return true;
    }
}

int debug_server__fetch(struct debug_server *server, GBytes *id, GError **error)
{
    const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    gint64 start_us = g_get_monotonic_time();
    struct download *download;
    int fd = -1;

    if (!urls || !*urls || server->abandoned)
        return -1;
    if (!library && !(library = dlopen(LIBRARY, RTLD_LAZY))) {
        server->abandoned = true;
        error__set(error, ENOENT, LIBRARY " cannot be loaded; install libdebuginfod1");
        return -1;
    }
    download = start(id);
    if (finishes(download, start_us + MAX_TOTAL_US - server->waited_us)) {
        fd = g_steal_fd(&download->fd);
    } else {
        download->cancelled = server->abandoned = true;
        error__set(error, ETIMEDOUT,
                   "the debuginfod server is too slow; fetch the file first with debuginfod-find");
    }
    server->waited_us += g_get_monotonic_time() - start_us;
    g_atomic_rc_box_release_full(download, download__clear);
    return fd;
}
