/* Watches the directories of a control group with inotify. */
#include "target/cgroup_watch.h"

#include <fts.h>
#include <glib-unix.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/system.h"
#include "target/cgroup.h"

#define SHAPE_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
#define SOON_MS 100
/* For what nothing announces, and in case the user's inotify instances are used up. */
#define LOOK_INTERVAL_SECONDS 2

struct cgroup_watch {
    char *directory;
    int inotify;
    unsigned source, timer, soon_timer;
    ino_t inode;         /* of the group at the last look, or 0. No later group gets the same. */
    GHashTable *watches; /* a set of inotify's numbers */
    void (*on_change)(void *context, int cgroup, bool is_new);
    void *context;
};

static bool add(const struct cgroup_watch *watch, GHashTable *watches, const char *path,
                uint32_t events)
{
    int number = inotify_add_watch(watch->inotify, path, events | IN_ONLYDIR);

    if (number >= 0)
        g_hash_table_add(watches, GINT_TO_POINTER(number));
    return number >= 0;
}

/* From the top down, so that no directory can be made unnoticed. The group's parent may go too. */
static void add_ancestors(const struct cgroup_watch *watch, GHashTable *watches)
{
    for (const char *end = watch->directory; (end = strchr(end + 1, '/'));) {
        g_autofree char *ancestor = g_strndup(watch->directory, end - watch->directory);
        g_autofree char *members = g_build_filename(ancestor, "cgroup.procs", NULL);

        if (g_file_test(members, G_FILE_TEST_EXISTS))
            add(watch, watches, ancestor, SHAPE_EVENTS);
    }
}

/* A move is a write to cgroup.procs, and the kernel touches cgroup.events for a first member. */
static void add_groups(const struct cgroup_watch *watch, GHashTable *watches)
{
    FTS *walk = fts_open((char *[]){watch->directory, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    const FTSENT *entry;

    if (!walk)
        return;
    while ((entry = fts_read(walk)))
        if (entry->fts_info == FTS_D)
            add(watch, watches, entry->fts_path, SHAPE_EVENTS | IN_MODIFY);
    fts_close(walk);
}

/* Most kernels keep the watch of a group that has been removed. */
static void renew(struct cgroup_watch *watch)
{
    g_autoptr(GHashTable) before = watch->watches;
    GHashTableIter iterator;
    void *number;

    watch->watches = g_hash_table_new(NULL, NULL);
    add_ancestors(watch, watch->watches);
    add_groups(watch, watch->watches);
    g_hash_table_iter_init(&iterator, before);
    while (g_hash_table_iter_next(&iterator, &number, NULL))
        if (!g_hash_table_contains(watch->watches, number))
            inotify_rm_watch(watch->inotify, GPOINTER_TO_INT(number));
}

void cgroup_watch__look(struct cgroup_watch *watch)
{
    AUTO_CLOSE int cgroup = cgroup__open_directory(watch->directory);
    struct stat status = {0};
    ino_t before = watch->inode;

    g_clear_handle_id(&watch->soon_timer, g_source_remove);
    if (cgroup >= 0)
        fstat(cgroup, &status);
    watch->inode = status.st_ino;
    watch->on_change(watch->context, cgroup, watch->inode != before);
}

static gboolean on_timer(void *watch)
{
    cgroup_watch__look(watch);
    return G_SOURCE_CONTINUE;
}

void cgroup_watch__look_soon(struct cgroup_watch *watch)
{
    if (!watch->soon_timer)
        watch->soon_timer = g_timeout_add(SOON_MS, on_timer, watch);
}

static gboolean on_readable(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    struct cgroup_watch *watch = data;
    alignas(struct inotify_event) char buffer[16384];
    ssize_t length = read(fd, buffer, sizeof buffer);
    bool reshaped = false, changed = false;

    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(buffer + at);

        reshaped |= (event->mask & (SHAPE_EVENTS | IN_Q_OVERFLOW)) != 0;
        changed |= event->len && g_str_has_prefix(event->name, "cgroup.");
        at += sizeof *event + event->len;
    }
    if (reshaped)
        renew(watch);
    if (reshaped || changed)
        cgroup_watch__look(watch);
    return G_SOURCE_CONTINUE;
}

struct cgroup_watch *cgroup_watch__new(const char *directory,
                                       void (*on_change)(void *context, int cgroup, bool is_new),
                                       void *context)
{
    struct cgroup_watch *watch = g_new(struct cgroup_watch, 1);

    *watch = (struct cgroup_watch){
        .directory = g_strdup(directory),
        .inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
        .watches = g_hash_table_new(NULL, NULL),
        .timer = g_timeout_add_seconds(LOOK_INTERVAL_SECONDS, on_timer, watch),
        .on_change = on_change,
        .context = context,
    };
    if (watch->inotify >= 0) {
        renew(watch);
        watch->source = g_unix_fd_add(watch->inotify, G_IO_IN, on_readable, watch);
    }
    return watch;
}

void cgroup_watch__free(struct cgroup_watch *watch)
{
    if (!watch)
        return;
    g_clear_handle_id(&watch->source, g_source_remove);
    g_clear_handle_id(&watch->soon_timer, g_source_remove);
    g_source_remove(watch->timer);
    system__close(&watch->inotify);
    g_hash_table_unref(watch->watches);
    g_free(watch->directory);
    g_free(watch);
}
