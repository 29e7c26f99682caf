/*
 * Keeps a command's output in a file, through a pipe and a small process of its own. If aeprof read
 * the pipe, the command would block while aeprof is stopped and die with it. If the command had the
 * file itself, `echo >/dev/stderr` would truncate it.
 */
#include "cli/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/console.h"
#include "cli/invoker.h"

#define STREAM_COUNT 3
#define FOLLOW_MS 100
#define MAX_RELAY_WAIT_MS 200
#define LAST_LINE_BYTES 256

struct spool {
    char *path;
    int file, terminal, pipe[2];
    int saved[STREAM_COUNT]; /* -1 for a stream that was left alone */
    off_t printed;
    unsigned timer;
};

/* Ends when the last writer has gone. With the disk full it drops data, so that none blocks. */
static G_NORETURN void relay(int pipe, int file)
{
    char dropped[1 << 12];
    ssize_t size;

    setsid(); /* out of the reach of Ctrl-C and Ctrl-Z */
    dup2(pipe, STDIN_FILENO);
    dup2(file, STDOUT_FILENO);
    closefrom(STDERR_FILENO);
    signal(SIGXFSZ, SIG_IGN);
    do {
        size = splice(STDIN_FILENO, NULL, STDOUT_FILENO, NULL, 1 << 16, 0);
        if (size < 0)
            size = read(STDIN_FILENO, dropped, sizeof(dropped));
    } while (size > 0);
    _exit(0);
}

/* As a grandchild, it is not among the children that the session waits for. */
static bool start_relay(const struct spool *spool)
{
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        child = fork();
        if (child == 0)
            relay(spool->pipe[0], spool->file);
        _exit(child < 0);
    }
    if (child > 0)
        waitpid(child, &status, 0);
    return child > 0 && status == 0;
}

static bool create(struct spool *spool)
{
    /* The command can then open its own /dev/stdout, and its user read what is left behind. */
    bool as_invoker = invoker__begin(), made;

    spool->file = g_mkstemp_full(spool->path, O_RDWR | O_CLOEXEC, 0600);
    made = spool->file >= 0 && pipe2(spool->pipe, O_CLOEXEC) == 0;
    if (as_invoker)
        invoker__end();
    return made && start_relay(spool);
}

struct spool *spool__new(int terminal, GError **error)
{
    struct spool *spool = g_new(struct spool, 1);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    *spool = (struct spool){
        .path = g_build_filename(g_get_tmp_dir(), "aeprof-output-XXXXXX", NULL),
        .terminal = terminal,
        .pipe = {-1, -1},
    };
    if (!create(spool)) {
        error__set(error, errno, "cannot keep the command's output in %s: %m; set TMPDIR",
                   spool->path);
        system__close(&spool->pipe[1]);
        spool__free(spool, false);
        return NULL;
    }
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        spool->saved[fd] = tcgetpgrp(fd) >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT) : -1;
        if (spool->saved[fd] >= 0)
            dup2(fd == STDIN_FILENO ? nothing : spool->pipe[1], fd);
    }
    system__close(&spool->pipe[1]);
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

/* What has left the pipe is in the file, because splice holds the pipe while it writes. */
static void wait_for_relay(const struct spool *spool)
{
    int waiting;

    for (int ms = 0; ms < MAX_RELAY_WAIT_MS; ms++) {
        if (ioctl(spool->pipe[0], FIONREAD, &waiting) != 0 || !waiting)
            return;
        g_usleep(1000);
    }
}

void spool__release(struct spool *spool)
{
    wait_for_relay(spool);
    print_new(spool);
    if (!spool->timer)
        spool->timer = g_timeout_add(FOLLOW_MS, on_timer, spool);
}

void spool__free(struct spool *spool, bool still_running)
{
    if (!spool)
        return;
    g_clear_handle_id(&spool->timer, g_source_remove);
    wait_for_relay(spool);
    if (!print_new(spool) || still_running)
        console__say("the command's output is in %s", spool->path);
    else if (spool->file >= 0)
        unlink(spool->path);
    system__close(&spool->pipe[0]);
    system__close(&spool->file);
    g_free(spool->path);
    g_free(spool);
}
