/* Writes outputs atomically, and never through a symbolic link. */
#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/directory.h"
#include "cli/invoker.h"

struct destination {
    char *path;      /* for messages */
    int descriptor;  /* the inherited one that the path names, or -1 */
    int stream;      /* -1 for a file */
    int directory;   /* held from the start, so that the path cannot be bent during the run */
    char *name;      /* in that directory */
    bool as_invoker; /* written with the rights of the user of sudo */
};

/* A file that is being written. It has no name for as long as the file system allows. */
struct draft {
    int fd;
    char name[32];
    bool named;
};

static const char *cure_for(int code)
{
    switch (code) {
    case ENOENT:
        return "create the directory first";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "make room or choose another place";
    case EPIPE:
        return "let the reader take all of it, or write to a file";
    default:
        return "choose another place";
    }
}

static bool fail_to_write(const struct destination *destination, GError **error)
{
    int code = errno;

    if (code == ELOOP)
        return fail(error, code,
                    "will not write %s through a symbolic link; give the path that it leads to",
                    destination->path);
    if (code == EMLINK)
        return fail(error, code, "will not write %s through a hard link; choose another place",
                    destination->path);
    return fail(error, code, "cannot write %s: %s; %s", destination->path, g_strerror(code),
                cure_for(code));
}

/* Sets errno and yields false. */
static bool refuse(int code)
{
    errno = code;
    return false;
}

static bool draft__open(struct draft *draft, int directory)
{
    g_snprintf(draft->name, sizeof(draft->name), ".aeprof-%08x%08x", g_random_int(),
               g_random_int());
    draft->fd = openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    draft->named = false;
    if (draft->fd < 0 && errno == EOPNOTSUPP) {
        draft->fd = openat(directory, draft->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
        draft->named = draft->fd >= 0;
    }
    return draft->fd >= 0;
}

static void draft__close(struct draft *draft, int directory)
{
    int saved = errno;

    if (draft->named)
        unlinkat(directory, draft->name, 0);
    system__close(&draft->fd);
    errno = saved;
}

/* A private file stays private, and its owner keeps it. */
static bool draft__inherit(const struct draft *draft, const struct destination *destination)
{
    struct stat old;

    if (fstatat(destination->directory, destination->name, &old, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(old.st_mode))
        return true;
    /* Only root may give a file away, and some file systems have neither owners nor modes. */
    return (fchmod(draft->fd, old.st_mode & 0777) == 0 || errno == EPERM) &&
           (fchown(draft->fd, old.st_uid, old.st_gid) == 0 || errno == EPERM || errno == EINVAL);
}

static bool draft__publish(struct draft *draft, const struct destination *destination)
{
    g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", draft->fd);
    int directory = destination->directory;

    /* A link cannot replace a file, so the draft gets a name of its own for a moment. */
    if (!draft->named && linkat(AT_FDCWD, self, directory, draft->name, AT_SYMLINK_FOLLOW) != 0)
        return false;
    draft->named = renameat(directory, draft->name, directory, destination->name) != 0;
    return !draft->named;
}

/* These paths are links, but to what our caller handed us. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    guint64 number;

    if (g_str_equal(path, "-") || g_str_equal(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (g_str_equal(path, "/dev/stderr"))
        return STDERR_FILENO;
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        if (g_str_has_prefix(path, folders[i]) &&
            g_ascii_string_to_unsigned(path + strlen(folders[i]), 10, 0, G_MAXINT, &number, NULL))
            return number;
    return -1;
}

static bool open_descriptor(struct destination *destination)
{
    int fd = destination->descriptor;

    /* One that is close-on-exec is our own, not inherited. */
    if (fcntl(fd, F_GETFD) != 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return refuse(EBADF);
    destination->stream = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return destination->stream >= 0;
}

static bool is_stream(const struct stat *status)
{
    return S_ISFIFO(status->st_mode) || S_ISCHR(status->st_mode);
}

/* Like a shell's redirection, this waits until a FIFO has a reader. */
static bool open_stream(struct destination *destination)
{
    struct stat status;

    destination->stream = openat(destination->directory, destination->name,
                                 O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (destination->stream < 0 || fstat(destination->stream, &status) != 0)
        return false;
    /* A file is replaced, which breaks a hard link. A stream would be written through it. */
    if (status.st_nlink > 1)
        return refuse(EMLINK);
    return is_stream(&status) || refuse(EINVAL);
}

static bool check_directory(const struct destination *destination)
{
    struct draft draft;
    bool writable = draft__open(&draft, destination->directory);

    draft__close(&draft, destination->directory);
    return writable;
}

static bool open_path(struct destination *destination)
{
    g_autofree char *parent = g_path_get_dirname(destination->path);
    struct stat status;

    if (g_str_has_suffix(destination->path, "/"))
        return refuse(EISDIR);
    destination->name = g_path_get_basename(destination->path);
    destination->directory = directory__open(parent);
    if (destination->directory < 0)
        return false;
    if (fstatat(destination->directory, destination->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT && check_directory(destination);
    /* Root can keep the owner of another's file. */
    if (destination->as_invoker && S_ISREG(status.st_mode) && status.st_uid != invoker__get()->uid)
        return refuse(EACCES);
    if (is_stream(&status))
        return open_stream(destination);
    if (S_ISLNK(status.st_mode))
        return refuse(ELOOP);
    if (!S_ISREG(status.st_mode))
        return refuse(S_ISDIR(status.st_mode) ? EISDIR : EINVAL);
    return faccessat(destination->directory, destination->name, W_OK, AT_EACCESS) == 0 &&
           check_directory(destination);
}

/*
 * Under sudo, root writes only what the user cannot. Such a file stays root's: as the user's, it
 * would let any program of theirs change it later, in a place that they were never given.
 */
static bool open_with_least_rights(struct destination *destination)
{
    bool opened;

    destination->as_invoker = invoker__begin();
    opened = open_path(destination);
    if (!destination->as_invoker)
        return opened;
    invoker__end();
    if (opened || (errno != EACCES && errno != EPERM))
        return opened;
    destination->as_invoker = false;
    system__close(&destination->directory);
    g_clear_pointer(&destination->name, g_free);
    return open_path(destination);
}

struct destination *destination__open(const char *path, GError **error)
{
    struct destination *destination;

    if (!*path) {
        error__set(error, EINVAL, "an output has an empty name; give a file, or - for stdout");
        return NULL;
    }
    destination = g_new0(struct destination, 1);
    destination->path = g_strdup(g_str_equal(path, "-") ? "standard output" : path);
    destination->descriptor = descriptor_named(path);
    destination->stream = destination->directory = -1;
    if (destination->descriptor >= 0 ? open_descriptor(destination)
                                     : open_with_least_rights(destination))
        return destination;
    fail_to_write(destination, error);
    destination__free(destination);
    return NULL;
}

void destination__free(struct destination *destination)
{
    if (!destination)
        return;
    system__close(&destination->stream);
    system__close(&destination->directory);
    g_free(destination->name);
    g_free(destination->path);
    g_free(destination);
}

bool destination__is_file(const struct destination *destination)
{
    return destination->stream < 0;
}

bool destination__is_terminal(const struct destination *destination)
{
    return isatty(destination->stream);
}

const char *destination__name(const struct destination *destination)
{
    return destination->path;
}

int destination__descriptor(const struct destination *destination)
{
    return destination->descriptor;
}

bool destination__clashes(const struct destination *a, const struct destination *b)
{
    struct stat first, second;

    if (a->descriptor >= 0 || b->descriptor >= 0)
        return a->descriptor == b->descriptor;
    if (a->stream >= 0 && fstat(a->stream, &first) == 0 && S_ISCHR(first.st_mode))
        return false; /* such as /dev/null */
    return g_str_equal(a->name, b->name) && fstat(a->directory, &first) == 0 &&
           fstat(b->directory, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Writes through a copy of `fd`, because some file systems report a failure only on close. */
static bool write_to(int fd, any_writer *writer, const void *subject)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *out = copy >= 0 ? fdopen(copy, "w") : NULL;
    bool whole;

    if (!out) {
        system__close(&copy);
        return false;
    }
    writer(subject, out);
    whole = !ferror(out);
    return fclose(out) == 0 && whole;
}

static bool replace_file(const struct destination *destination, any_writer *writer,
                         const void *subject)
{
    struct draft draft;
    bool done;

    if (destination->as_invoker && !invoker__begin())
        return false;
    done = draft__open(&draft, destination->directory) && draft__inherit(&draft, destination) &&
           write_to(draft.fd, writer, subject) && draft__publish(&draft, destination);
    draft__close(&draft, destination->directory);
    if (destination->as_invoker)
        invoker__end();
    return done;
}

bool destination__write_any(struct destination *destination, any_writer *writer,
                            const void *subject, GError **error)
{
    if (destination__is_file(destination) ? replace_file(destination, writer, subject)
                                          : write_to(destination->stream, writer, subject))
        return true;
    return fail_to_write(destination, error);
}

struct formatting {
    format_writer *writer;
    const struct views *views;
};

static void write_format(const void *subject, FILE *out)
{
    const struct formatting *formatting = subject;

    formatting->writer(formatting->views, out);
}

bool destination__write(struct destination *destination, format_writer *writer,
                        const struct views *views, GError **error)
{
    return destination__write_any(destination, write_format, &(struct formatting){writer, views},
                                  error);
}
