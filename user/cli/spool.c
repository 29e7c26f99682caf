/*
 * Keeps a command's output in a file. A pipe or a pseudo-terminal would block the command while
 * aeprof is stopped, and kill it if aeprof dies.
 */
#include "cli/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/console.h"
#include "cli/invoker.h"

#define STREAM_COUNT 3
#define FOLLOW_MS 100
#define LAST_LINE_BYTES 256

struct spool {
    char *path;
    int file, terminal;
    int saved[STREAM_COUNT]; /* -1 for a stream that was left alone */
    off_t printed;
    unsigned timer;
};

static bool create_file(struct spool *spool)
{
    /* The command can then open its own /dev/stdout, and its user read what is left behind. */
    bool as_invoker = invoker__begin();

    spool->path = g_build_filename(g_get_tmp_dir(), "aeprof-output-XXXXXX", NULL);
    spool->file = g_mkstemp_full(spool->path, O_RDWR | O_APPEND | O_CLOEXEC, 0600);
    if (as_invoker)
        invoker__end();
    return spool->file >= 0;
}

struct spool *spool__new(int terminal, GError **error)
{
    struct spool *spool = g_new0(struct spool, 1);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    if (!create_file(spool)) {
        error__set(error, errno, "cannot make %s for the command's output: %m; set TMPDIR",
                   spool->path);
        g_free(spool->path);
        g_free(spool);
        return NULL;
    }
    spool->terminal = terminal;
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        spool->saved[fd] = tcgetpgrp(fd) >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT) : -1;
        if (spool->saved[fd] >= 0)
            dup2(fd == STDIN_FILENO ? nothing : spool->file, fd);
    }
    return spool;
}

void spool__restore(struct spool *spool)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        if (spool->saved[fd] >= 0)
            dup2(spool->saved[fd], fd);
        system__close(&spool->saved[fd]);
        spool->saved[fd] = -1;
    }
}

static off_t size_of(const struct spool *spool)
{
    struct stat status;

    return fstat(spool->file, &status) == 0 ? status.st_size : 0;
}

char *spool__last_line(const struct spool *spool)
{
    char tail[LAST_LINE_BYTES + 1] = "";
    const char *line;

    if (pread(spool->file, tail, LAST_LINE_BYTES, MAX(size_of(spool) - LAST_LINE_BYTES, 0)) < 0)
        return g_strdup("");
    line = strrchr(g_strdelimit(g_strchomp(tail), "\r", '\n'), '\n');
    return g_strdup(line ? line + 1 : tail);
}

/* Stops at the present end, which a command that prints without a break would keep moving. */
static bool print_new(struct spool *spool)
{
    off_t end = size_of(spool);
    char block[1 << 14];

    if (end < spool->printed)
        spool->printed = 0; /* the command has truncated it */
    while (spool->printed < end) {
        ssize_t size = pread(spool->file, block, sizeof(block), spool->printed);

        if (size <= 0 || (size = write(spool->terminal, block, size)) <= 0)
            return false;
        spool->printed += size;
    }
    return true;
}

static gboolean on_timer(gpointer spool)
{
    print_new(spool);
    return G_SOURCE_CONTINUE;
}

void spool__release(struct spool *spool)
{
    print_new(spool);
    if (!spool->timer)
        spool->timer = g_timeout_add(FOLLOW_MS, on_timer, spool);
}

void spool__free(struct spool *spool, bool still_running)
{
    if (!spool)
        return;
    g_clear_handle_id(&spool->timer, g_source_remove);
    if (!print_new(spool) || still_running)
        console__say("the command's output is in %s", spool->path);
    else
        unlink(spool->path);
    system__close(&spool->file);
    g_free(spool->path);
    g_free(spool);
}
