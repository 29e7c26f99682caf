/* Names uprobes in tracefs, and holds them there. */
#include "engine/uprobe/anchors.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/perf_event.h"

#define EVENT_GROUP "aeprof_uprobes"
/* Dropping an anchor holds up the other probes, so those of ended processes go in batches. */
#define PRUNE_BATCH 256

struct anchor {
    int tracepoint, link;
    pid_t pid;
    pid_t opener; /* the thread that its event covers */
    int event;
};

struct anchors {
    int tracefs, definitions;
    GHashTable *by_probe; /* a text that tells probes apart -> struct anchor */
    unsigned prune_at;
    GThread *pruner;
    GPtrArray *pruned;
};

static void anchor__free(void *anchor)
{
    system__close(&((struct anchor *)anchor)->link);
    g_free(anchor);
}

/* In a container it is not mounted, and gets a mount that nobody else sees. */
static int open_tracefs(void)
{
    AUTO_CLOSE int context = -1;

    if (access("/sys/kernel/tracing/uprobe_events", W_OK) == 0)
        return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
    context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

static char *read_file(const struct anchors *anchors, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", anchors->tracefs, name);
    char *text = NULL;

    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

/* Also those that a killed keeper has left. The kernel refuses to delete one that is in use. */
static void delete_unused_names(const struct anchors *anchors)
{
    g_autofree char *text = read_file(anchors, "uprobe_events");
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    char name[64];

    for (char **line = lines; *line; line++)
        if (sscanf(*line, "p:" EVENT_GROUP "/%63[a-z0-9]", name) == 1)
            dprintf(anchors->definitions, "-:" EVENT_GROUP "/%s\n", name);
}

struct anchors *anchors__new(void)
{
    AUTO_CLOSE int tracefs = open_tracefs();
    /* Truncating it would delete everybody's uprobes. */
    int definitions = openat(tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    struct anchors *anchors;

    if (definitions < 0)
        return NULL;
    anchors = g_new(struct anchors, 1);
    *anchors = (struct anchors){
        .tracefs = g_steal_fd(&tracefs),
        .definitions = definitions,
        .by_probe = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, anchor__free),
        .prune_at = PRUNE_BATCH,
    };
    /* In a container, every keeper is killed before it can do so. */
    delete_unused_names(anchors);
    return anchors;
}

void anchors__free(struct anchors *anchors)
{
    if (!anchors)
        return;
    if (anchors->pruner)
        g_thread_join(anchors->pruner);
    g_hash_table_unref(anchors->by_probe);
    delete_unused_names(anchors);
    close(anchors->definitions);
    close(anchors->tracefs);
    g_free(anchors);
}

static void *drop_pruned(void *data)
{
    struct anchors *anchors = data;

    g_ptr_array_unref(anchors->pruned);
    return NULL;
}

static void prune(struct anchors *anchors)
{
    GHashTableIter iterator;
    void *key, *anchor;

    if (anchors->pruner) {
        g_thread_join(anchors->pruner);
        delete_unused_names(anchors);
    }
    anchors->pruned = g_ptr_array_new_with_free_func(anchor__free);
    g_hash_table_iter_init(&iterator, anchors->by_probe);
    while (g_hash_table_iter_next(&iterator, &key, &anchor)) {
        if (kill(((struct anchor *)anchor)->pid, 0) == 0 || errno != ESRCH)
            continue;
        g_hash_table_iter_steal(&iterator);
        g_free(key);
        g_ptr_array_add(anchors->pruned, anchor);
    }
    anchors->prune_at = g_hash_table_size(anchors->by_probe) + PRUNE_BATCH;
    anchors->pruner = g_thread_try_new("pruner", drop_pruned, anchors, NULL);
    if (!anchors->pruner)
        drop_pruned(anchors);
}

/* Returns the new tracepoint's ID, or -1. */
static int name_uprobe(const struct anchors *anchors, const struct link_request *request)
{
    g_autofree char *name =
        g_strdup_printf(EVENT_GROUP "/p%xt%jx", getpid(), (uintmax_t)system__now_ns());
    g_autofree char *id_file = g_strdup_printf("events/%s/id", name);
    g_autofree char *id = NULL;

    if (dprintf(anchors->definitions, "p:%s /proc/self/fd/%d:0x%" G_GINT64_MODIFIER "x\n", name,
                request->file, request->offsets[0]) > 0)
        id = read_file(anchors, id_file);
    return id ? (int)strtol(id, NULL, 10) : -1;
}

/* With enable_on_exec, the kernel puts no breakpoint in our own code for now. */
static void *open_on_this_thread(void *data)
{
    struct anchor *anchor = data;
    struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT,
                                         .config = anchor->tracepoint,
                                         .disabled = true,
                                         .enable_on_exec = true};

    anchor->opener = gettid();
    anchor->event = perf_event__open(attributes, 0, -1);
    return NULL;
}

/* An event covers the memory of its thread, and a thread that has ended has none. */
static int open_on_nothing(struct anchor *anchor)
{
    GThread *thread = g_thread_try_new("anchor", open_on_this_thread, anchor, NULL);

    if (!thread)
        return -1;
    g_thread_join(thread);
    while (tgkill(getpid(), anchor->opener, 0) == 0)
        g_usleep(10);
    return anchor->event;
}

static struct anchor *anchor__new(const struct anchors *anchors, const struct link_request *request)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookies[0]);
    struct anchor anchor = {.tracepoint = name_uprobe(anchors, request), .pid = request->pid};
    AUTO_CLOSE int event = anchor.tracepoint < 0 ? -1 : open_on_nothing(&anchor);

    anchor.link =
        event < 0 ? -1 : bpf_link_create(request->program, event, BPF_PERF_EVENT, &options);
    return anchor.link < 0 ? NULL : g_memdup2(&anchor, sizeof(anchor));
}

int anchors__tracepoint(struct anchors *anchors, const struct link_request *request)
{
    g_autofree char *key = NULL;
    struct anchor *anchor;
    struct stat file;

    if (!anchors || fstat(request->file, &file))
        return -1;
    key = g_strdup_printf("%d %jx %jx %jx %jx", request->pid, (uintmax_t)file.st_dev,
                          (uintmax_t)file.st_ino, (uintmax_t)request->offsets[0],
                          (uintmax_t)request->cookies[0]);
    anchor = g_hash_table_lookup(anchors->by_probe, key);
    if (anchor)
        return anchor->tracepoint;
    if (g_hash_table_size(anchors->by_probe) >= anchors->prune_at)
        prune(anchors);
    anchor = anchor__new(anchors, request);
    if (!anchor)
        return -1;
    g_hash_table_insert(anchors->by_probe, g_steal_pointer(&key), anchor);
    return anchor->tracepoint;
}
