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

static int open_if_cgroup(const char *path)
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

int cgroup__open(const char *path, GError **error)
{
    g_autofree char *root = hierarchy_root();
    g_autofree char *below = root ? g_build_filename(root, path, NULL) : NULL;
    int fd = path[0] == '/' ? open_if_cgroup(path) : -1;

    /* An empty variable in a script must not come to mean the whole machine. */
    if (fd < 0 && below && path[0])
        fd = open_if_cgroup(below);
    if (fd < 0 && root)
        error__set(error, ENOENT,
                   "there is no cgroup '%s' in %s; give the path after '0::' in /proc/PID/cgroup",
                   path, root);
    else if (fd < 0)
        error__set(error, ENOENT, "--cgroup needs cgroup v2, which is not mounted; use -p");
    return fd;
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

static char *path_of(int fd)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

    return g_file_read_link(link, NULL);
}

/* Not from /proc/PID/cgroup: by now the process may have moved on, or ended. */
const char *cgroup__path(uint64_t id)
{
    g_autofree struct file_handle *handle = g_malloc(sizeof *handle + sizeof id);
    g_autofree char *root = hierarchy_root(), *path = NULL;
    AUTO_CLOSE int hierarchy = root ? open_if_cgroup(root) : -1;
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
    return g_intern_string(path[strlen(root)] ? path + strlen(root) : "/");
}
