/* Finds a control group of version 2, and lists its processes. */
#include "target/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include "base/system.h"

/* FILEID_KERNFS: the file handle of a cgroup is its ID. */
#define CGROUP_HANDLE 0xfe
#define USUAL_MOUNT "/sys/fs/cgroup/"

int cgroup__open_directory(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs status;

    if (fd >= 0 && fstatfs(fd, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC)
        return fd;
    system__close(&fd);
    return -1;
}

/* /sys/fs/cgroup, or on a hybrid system, a folder in it. */
static char *hierarchy_root(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    const struct mntent *mount;
    char *root = NULL;

    if (!mounts)
        return NULL;
    while (!root && (mount = getmntent(mounts)))
        if (g_str_equal(mount->mnt_type, "cgroup2"))
            root = g_strdup(mount->mnt_dir);
    endmntent(mounts);
    return root;
}

static char *path_of(int fd)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

    return g_file_read_link(link, NULL);
}

static void refuse(const char *path, const char *root, GError **error)
{
    if (root)
        error__set(error, ENOENT,
                   "there is no cgroup '%s' in %s; give the path after '0::' in /proc/PID/cgroup",
                   path, root);
    else
        error__set(error, ENOENT, "--cgroup needs cgroup v2, which is not mounted; use -p");
}

int cgroup__open(const char *path, GError **error)
{
    g_autofree char *root = hierarchy_root();
    g_autofree char *below = root ? g_build_filename(root, path, NULL) : NULL;
    int fd = path[0] == '/' ? cgroup__open_directory(path) : -1;

    /* An empty variable in a script must not come to mean the whole machine. */
    if (fd < 0 && below && path[0])
        fd = cgroup__open_directory(below);
    if (fd < 0)
        refuse(path, root, error);
    return fd;
}

char *cgroup__directory(const char *path, GError **error)
{
    g_autofree char *root = hierarchy_root();
    AUTO_CLOSE int fd = cgroup__open(path, NULL);
    g_autofree char *directory = NULL;

    if (fd >= 0)
        return path_of(fd);
    if (root && path[0]) {
        g_autofree char *below = g_build_filename(root, path, NULL);

        directory =
            g_canonicalize_filename(g_str_has_prefix(path, USUAL_MOUNT) ? path : below, "/");
    }
    if (directory && g_str_has_prefix(directory, root) && directory[strlen(root)] == '/')
        return g_steal_pointer(&directory);
    refuse(path, root, error);
    return NULL;
}

static void add_members(GArray *pids, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
    g_autofree char *text = NULL;
    char *end;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    for (const char *next = text;; next = end) {
        pid_t pid = strtol(next, &end, 10);

        if (end == next)
            return;
        if (pid > 0) /* 0 stands for one outside our PID namespace */
            g_array_append_val(pids, pid);
    }
}

GArray *cgroup__processes(int directory)
{
    g_autofree char *top = g_strdup_printf("/proc/self/fd/%d/.", directory);
    FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    const FTSENT *entry;

    if (!walk)
        return pids;
    while ((entry = fts_read(walk)))
        if (entry->fts_info == FTS_D)
            add_members(pids, entry->fts_path);
    fts_close(walk);
    return pids;
}

/* Not from /proc/PID/cgroup: by now the process may have moved on, or ended. */
char *cgroup__path(uint64_t id)
{
    g_autofree struct file_handle *handle = g_malloc(sizeof *handle + sizeof id);
    g_autofree char *root = hierarchy_root(), *path = NULL;
    AUTO_CLOSE int hierarchy = root ? cgroup__open_directory(root) : -1;
    AUTO_CLOSE int directory = -1;

    if (!root || hierarchy < 0)
        return NULL;
    handle->handle_bytes = sizeof id;
    handle->handle_type = CGROUP_HANDLE;
    memcpy(handle->f_handle, &id, sizeof id);
    directory = open_by_handle_at(hierarchy, handle, O_PATH | O_CLOEXEC);
    path = directory >= 0 ? path_of(directory) : NULL;
    if (!path || !g_str_has_prefix(path, root))
        return NULL;
    return g_strdup(path[strlen(root)] ? path + strlen(root) : "/");
}
