/* Reads perf's records of mappings, names, forks and execs from every CPU, in the order of time. */
#include "engine/sampler/sideband.h"

#include <limits.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/sampler/task_events.h"

#define MAX_RECORD_BYTES (PATH_MAX + 256)

/* The layouts of perf_event_open(2). Each record ends with its time. */
union record {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, size, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[PATH_MAX];
    } map;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[16];
    } comm;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent;
    } fork;
    struct {
        struct perf_event_header header;
        uint64_t id, count;
    } lost;
};

struct sideband {
    struct binary_cache *binaries;
    struct task_events *events;
    size_t buffer_bytes;
    pid_t own_pid;
    struct lineage *members; /* NULL: every record is wanted */
    GQueue unsorted;         /* read, but not yet judged: an earlier one may be still to come */
    GQueue changes;
    void (*on_birth)(void *context, pid_t pid, bool exec);
    void *context;
    uint64_t lost;      /* as the kernel has reported */
    uint64_t overflows; /* the times that a buffer was found full */
};

void change__free(struct change *change)
{
    if (!change)
        return;
    g_free(change->name);
    g_free(change);
}

struct sideband *sideband__new(struct binary_cache *binaries, size_t buffer_bytes, int wakeups,
                               GError **error)
{
    const struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
    };
    struct sideband sideband = {
        .binaries = binaries,
        .events =
            task_events__new(&(struct task_events_options){event, buffer_bytes, 1, wakeups}, error),
        .buffer_bytes = buffer_bytes,
        .own_pid = getpid(),
    };

    return sideband.events ? g_memdup2(&sideband, sizeof sideband) : NULL;
}

void sideband__free(struct sideband *sideband)
{
    if (!sideband)
        return;
    task_events__free(sideband->events);
    lineage__free(sideband->members);
    g_queue_clear_full(&sideband->unsorted, (GDestroyNotify)change__free);
    g_queue_clear_full(&sideband->changes, (GDestroyNotify)change__free);
    g_free(sideband);
}

struct task_events *sideband__events(const struct sideband *sideband)
{
    return sideband->events;
}

struct lineage *sideband__record_members(struct sideband *sideband, GError **error)
{
    if (!sideband->members && task_events__watch_all(sideband->events, error))
        sideband->members = lineage__new();
    return sideband->members;
}

void sideband__report_births(struct sideband *sideband,
                             void (*on_birth)(void *context, pid_t pid, bool exec), void *context)
{
    sideband->on_birth = on_birth;
    sideband->context = context;
}

static struct change *queue(struct sideband *sideband, enum change_kind kind, pid_t pid,
                            uint64_t time_ns)
{
    struct change *change = g_new(struct change, 1);

    *change = (struct change){.kind = kind, .pid = pid, .time_ns = time_ns};
    g_queue_push_tail(&sideband->unsorted, change);
    return change;
}

static void describe_mapping(const union record *record, struct change *change)
{
    change->tid = record->map.tid;
    change->name = g_strdup(g_str_equal(record->map.path, "//anon") ? "" : record->map.path);
    change->mapping = (struct mapping){
        .start = record->map.start,
        .end = record->map.start + record->map.size,
        .offset = record->map.inode ? record->map.offset : 0,
        .file = {makedev(record->map.major, record->map.minor), record->map.inode},
        .path = change->name,
        .executable = true,
    };
}

static void parse(struct sideband *sideband, const union record *record)
{
    uint64_t time_ns = ((const uint64_t *)record)[record->header.size / sizeof(uint64_t) - 1];
    bool exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;

    /* Each other record starts with a PID, which is 0 outside our namespace and -1 once reaped. */
    if (record->header.type != PERF_RECORD_LOST &&
        ((pid_t)record->fork.pid <= 0 || (pid_t)record->fork.pid == sideband->own_pid))
        return;
    switch (record->header.type) {
    case PERF_RECORD_MMAP2:
        describe_mapping(record, queue(sideband, CHANGE_MAP, record->map.pid, time_ns));
        break;
    case PERF_RECORD_COMM:
        if (record->comm.pid == record->comm.tid)
            queue(sideband, exec ? CHANGE_EXEC : CHANGE_RENAME, record->comm.pid, time_ns)->name =
                g_strdup(record->comm.name);
        break;
    case PERF_RECORD_FORK:
        if (record->fork.pid != record->fork.parent)
            queue(sideband, CHANGE_FORK, record->fork.pid, time_ns)->parent = record->fork.parent;
        break;
    case PERF_RECORD_LOST:
        sideband->lost += record->lost.count;
        break;
    default:
        break;
    }
}

static void read_buffer(struct sideband *sideband, unsigned buffer, uint64_t now)
{
    size_t unread = task_events__unread_bytes(sideband->events, buffer);
    bool was_full = false;

    while (unread > 0) {
        const struct perf_event_header *record = task_events__peek(sideband->events, buffer);

        parse(sideband, (const union record *)record);
        was_full |= task_events__unread_bytes(sideband->events, buffer) >
                    sideband->buffer_bytes - MAX_RECORD_BYTES;
        unread -= record->size;
        task_events__skip(sideband->events, buffer, record);
    }
    /* The kernel reports a loss only along with its next record, which may never come. */
    if (was_full) {
        sideband->overflows++;
        queue(sideband, CHANGE_UNKNOWN, 0, now);
    }
}

static int by_time(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const struct change *a = left, *b = right;

    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static bool is_wanted(struct sideband *sideband, const struct change *change)
{
    if (!sideband->members || change->kind == CHANGE_UNKNOWN)
        return true;
    if (change->kind == CHANGE_FORK)
        lineage__fork(sideband->members, change->parent, change->pid);
    return lineage__get(sideband->members, change->pid) != MEMBER_NOT;
}

uint64_t sideband__read(struct sideband *sideband)
{
    uint64_t now = system__now_ns();
    struct change *change;

    for (unsigned i = 0; i < task_events__buffer_count(sideband->events); i++)
        read_buffer(sideband, i, now);
    g_queue_sort(&sideband->unsorted, by_time, NULL);
    while ((change = g_queue_peek_head(&sideband->unsorted)) && change->time_ns <= now) {
        g_queue_pop_head(&sideband->unsorted);
        if (sideband->on_birth && (change->kind == CHANGE_EXEC || change->kind == CHANGE_FORK))
            sideband->on_birth(sideband->context, change->pid, change->kind == CHANGE_EXEC);
        if (!is_wanted(sideband, change)) {
            change__free(change);
            continue;
        }
        /* Open the file now: it may be gone once the samples before it have been unwound. */
        if (change->kind == CHANGE_MAP)
            maps__resolve(sideband->binaries, change->tid, &change->mapping);
        g_queue_push_tail(&sideband->changes, change);
    }
    return now;
}

struct change *sideband__next(struct sideband *sideband, uint64_t until_ns)
{
    const struct change *oldest = g_queue_peek_head(&sideband->changes);

    return oldest && oldest->time_ns <= until_ns ? g_queue_pop_head(&sideband->changes) : NULL;
}

uint64_t sideband__lost(const struct sideband *sideband)
{
    return MAX(sideband->lost, sideband->overflows);
}
