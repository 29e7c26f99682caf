/* Tells whether a program gains privileges when it starts. */
#include "target/privileges.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/binfmts.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/system.h"
#include "binary/image.h"

/* The kernel's own limit on scripts that are run by scripts. */
#define MAX_INTERPRETERS 5

bool privileges__lost_by_tracing(void)
{
    g_autofree char *effective = system__status_text(getpid(), "CapEff");

    return !effective || !(strtoull(effective, NULL, 16) & 1ULL << CAP_SYS_PTRACE);
}

/* A path under which aeprof finds the file that the thread means. */
static char *our_path(pid_t tid, int directory, const char *path)
{
    if (g_str_has_prefix(path, "/proc/self/"))
        return g_strdup_printf("/proc/%d/%s", tid, path + strlen("/proc/self/"));
    if (g_str_has_prefix(path, "/dev/fd/"))
        return g_strdup_printf("/proc/%d/%s", tid, path + strlen("/dev/"));
    if (path[0] == '/')
        return g_strdup_printf("/proc/%d/root%s", tid, path);
    if (directory == AT_FDCWD)
        return g_strdup_printf("/proc/%d/cwd/%s", tid, path);
    return g_strdup_printf("/proc/%d/fd/%d%s%s", tid, directory, path[0] ? "/" : "", path);
}

static bool is_privileged(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           ((status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
            (status.st_mode & S_ISGID && status.st_gid != getegid()) ||
            getxattr(path, "security.capability", NULL, 0) > 0);
}

static char *interpreter_of(pid_t tid, const char *path)
{
    AUTO_CLOSE int fd = image__open_regular(path);
    char line[BINPRM_BUF_SIZE + 1] = {0};
    char *name;

    if (fd < 0 || read(fd, line, BINPRM_BUF_SIZE) < 0 || !g_str_has_prefix(line, "#!"))
        return NULL;
    name = line + 2 + strspn(line + 2, " \t");
    name[strcspn(name, " \t\n")] = '\0';
    return our_path(tid, AT_FDCWD, name);
}

bool privileges__gained_by(pid_t tid, int directory, const char *path)
{
    char *file = our_path(tid, directory, path);
    bool gained = false;

    for (int depth = 0; file && !gained && depth <= MAX_INTERPRETERS; depth++) {
        g_autofree char *program = file;

        gained = is_privileged(program);
        file = interpreter_of(tid, program);
    }
    g_free(file);
    return gained;
}
