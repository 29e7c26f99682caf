/* Walks a path one name at a time, so that no link can be swapped in between check and use. */
#include "cli/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/system.h"

/* The kernel's own limit for one path. */
#define MAX_LINKS 40
#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

static int walk(int start, const char *path, int *links_left);

static int refuse(void)
{
    errno = ELOOP;
    return -1;
}

static int follow(int parent, int link, uid_t owner, int *links_left)
{
    char text[PATH_MAX] = "";
    struct stat status;
    int target;

    if (--*links_left < 0)
        return refuse();
    if (readlinkat(link, "", text, sizeof(text) - 1) < 0)
        return -1;
    target = walk(parent, text, links_left);
    if (target < 0 || owner == 0 || owner == geteuid() ||
        (fstat(target, &status) == 0 && status.st_uid == owner))
        return target;
    close(target);
    return refuse();
}

static int enter(int parent, const char *name, int *links_left)
{
    int directory = openat(parent, name, DIRECTORY_FLAGS | O_NOFOLLOW);
    AUTO_CLOSE int link = -1;
    struct statfs system;
    struct stat status;

    if (directory >= 0 || errno != ENOTDIR)
        return directory;
    link = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (link < 0 || fstat(link, &status) != 0 || fstatfs(link, &system) != 0)
        return -1;
    if (!S_ISLNK(status.st_mode)) {
        errno = ENOTDIR;
        return -1;
    }
    /* The kernel makes these, and the text of /proc/PID/root does not say where it leads. */
    if (system.f_type == PROC_SUPER_MAGIC)
        return openat(parent, name, DIRECTORY_FLAGS);
    return follow(parent, link, status.st_uid, links_left);
}

static int walk(int start, const char *path, int *links_left)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    int directory = openat(start, *path == '/' ? "/" : ".", DIRECTORY_FLAGS);

    for (char **name = names; *name && directory >= 0; name++) {
        int parent = directory;

        if (!**name)
            continue;
        directory = enter(parent, *name, links_left);
        system__close(&parent);
    }
    return directory;
}

int directory__open(const char *path)
{
    int links_left = MAX_LINKS;

    return walk(AT_FDCWD, path, &links_left);
}
