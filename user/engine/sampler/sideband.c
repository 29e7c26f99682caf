/* Reads perf's records of mappings, names, forks and execs from every CPU, in the order of time. */
#include "engine/sampler/sideband.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/sampler/perf_event.h"

#define BUFFER_BYTES (256 * 1024)
#define MAX_RECORD_BYTES (PATH_MAX + 256)
/* A thread inherits its creator's events, so only a race makes a further look find any. */
#define MAX_THREAD_PASSES 4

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
    uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

/* One CPU's buffer. It belongs to an idle event on aeprof itself, so it outlives every target. */
struct buffer {
    int cpu, fd;
    struct perf_event_mmap_page *control;
};

struct sideband {
    struct binary_cache *binaries;
    GArray *buffers;
    GArray *events;
    GQueue changes;
    uint64_t lost;      /* as the kernel has reported */
    uint64_t overflows; /* the times that a buffer was found full */
    union record record;
};

void change__free(struct change *change)
{
    if (!change)
        return;
    g_free(change->name);
    g_free(change);
}

static size_t mapped_bytes(void)
{
    return getpagesize() + BUFFER_BYTES;
}

static struct perf_event_attr dummy_event(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = 1,
    };
}

static struct perf_event_attr recording_event(void)
{
    struct perf_event_attr event = dummy_event();

    event.mmap = event.mmap2 = event.comm = event.comm_exec = event.task = event.inherit = 1;
    return event;
}

static void release_buffer(void *pointer)
{
    struct buffer *buffer = pointer;

    if (buffer->control != MAP_FAILED)
        munmap(buffer->control, mapped_bytes());
    close(buffer->fd);
}

static bool add_buffer(struct sideband *sideband, int cpu, int wakeups, GError **error)
{
    struct perf_event_attr owner = dummy_event();
    struct epoll_event wakeup = {.events = EPOLLIN | EPOLLET};
    struct buffer buffer = {.cpu = cpu};

    owner.disabled = 1;
    buffer.fd = perf_event__open(owner, 0, cpu);
    if (buffer.fd < 0)
        return errno == ENODEV || perf_event__failed(error, "mapping records");
    buffer.control = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, buffer.fd, 0);
    g_array_append_val(sideband->buffers, buffer);
    if (buffer.control == MAP_FAILED || epoll_ctl(wakeups, EPOLL_CTL_ADD, buffer.fd, &wakeup) != 0)
        return fail(error, errno,
                    "cannot set up a perf buffer for CPU %d (%m): raise kernel.perf_event_mlock_kb",
                    cpu);
    return true;
}

struct sideband *sideband__new(struct binary_cache *binaries, int wakeups, GError **error)
{
    struct sideband *sideband = g_new0(struct sideband, 1);

    sideband->binaries = binaries;
    sideband->events = perf_event__new_list();
    sideband->buffers = g_array_new(false, false, sizeof(struct buffer));
    g_array_set_clear_func(sideband->buffers, release_buffer);
    for (unsigned cpu = 0; cpu < system__cpu_count(); cpu++) {
        if (!add_buffer(sideband, cpu, wakeups, error)) {
            sideband__free(sideband);
            return NULL;
        }
    }
    return sideband;
}

void sideband__free(struct sideband *sideband)
{
    if (!sideband)
        return;
    g_array_unref(sideband->events);
    g_array_unref(sideband->buffers);
    g_queue_clear_full(&sideband->changes, (GDestroyNotify)change__free);
    g_free(sideband);
}

/* An event that is inherited has to be tied to one CPU. A thread that has just ended is no fault.
 */
static bool record_thread(struct sideband *sideband, struct perf_event_attr event, pid_t tid,
                          GError **error)
{
    for (unsigned i = 0; i < sideband->buffers->len; i++) {
        const struct buffer *buffer = &g_array_index(sideband->buffers, struct buffer, i);
        int fd = perf_event__open(event, tid, buffer->cpu);

        if (fd < 0 && errno == ESRCH)
            return true;
        if (fd >= 0)
            g_array_append_val(sideband->events, fd);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) != 0)
            return perf_event__failed(error, "the target's threads");
    }
    return true;
}

bool sideband__follow(struct sideband *sideband, pid_t pid, GError **error)
{
    struct perf_event_attr event = recording_event();

    event.disabled = event.enable_on_exec = 1;
    return record_thread(sideband, event, pid, error);
}

static bool record_new_threads(struct sideband *sideband, pid_t pid, GHashTable *seen,
                               GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
    struct perf_event_attr event = recording_event();
    const char *name;

    event.inherit_thread = 1;
    while (threads && (name = g_dir_read_name(threads))) {
        pid_t tid = strtol(name, NULL, 10);

        if (g_hash_table_add(seen, GINT_TO_POINTER(tid)) &&
            !record_thread(sideband, event, tid, error))
            return false;
    }
    return true;
}

bool sideband__watch(struct sideband *sideband, pid_t pid, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (int pass = 0; pass < MAX_THREAD_PASSES; pass++) {
        unsigned before = g_hash_table_size(seen);

        if (!record_new_threads(sideband, pid, seen, error))
            return false;
        if (g_hash_table_size(seen) == before)
            break;
    }
    return true;
}

void sideband__stop(struct sideband *sideband)
{
    g_array_set_size(sideband->events, 0);
}

static struct change *queue(struct sideband *sideband, enum change_kind kind, pid_t pid,
                            uint64_t time_ns)
{
    struct change *change = g_new(struct change, 1);

    *change = (struct change){.kind = kind, .pid = pid, .time_ns = time_ns};
    g_queue_push_tail(&sideband->changes, change);
    return change;
}

/* Opens the file now: it may be gone by the time that the samples before it have been unwound. */
static void describe_mapping(struct sideband *sideband, const union record *record,
                             struct change *change)
{
    change->name = g_strdup(g_str_equal(record->map.path, "//anon") ? "" : record->map.path);
    change->mapping = (struct mapping){
        .start = record->map.start,
        .end = record->map.start + record->map.size,
        .offset = record->map.inode ? record->map.offset : 0,
        .file = {makedev(record->map.major, record->map.minor), record->map.inode},
        .path = change->name,
        .executable = true,
    };
    maps__resolve(sideband->binaries, record->map.tid, &change->mapping);
}

static void parse(struct sideband *sideband, const union record *record)
{
    uint64_t time_ns = record->words[record->header.size / sizeof(uint64_t) - 1];
    bool exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;

    switch (record->header.type) {
    case PERF_RECORD_MMAP2:
        describe_mapping(sideband, record, queue(sideband, CHANGE_MAP, record->map.pid, time_ns));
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

static void copy_out(void *out, const struct perf_event_mmap_page *control, uint64_t position,
                     size_t size)
{
    const char *data = (const char *)control + control->data_offset;
    size_t offset = position % BUFFER_BYTES;
    size_t first = MIN(size, BUFFER_BYTES - offset);

    memcpy(out, data + offset, first);
    memcpy((char *)out + first, data, size - first);
}

static void read_buffer(struct sideband *sideband, struct perf_event_mmap_page *control,
                        uint64_t now)
{
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    uint64_t start = control->data_tail;
    union record *record = &sideband->record;

    if (head == start)
        return;
    for (uint64_t at = start; at < head; at += record->header.size) {
        copy_out(record, control, at, sizeof record->header);
        copy_out(record, control, at, record->header.size);
        parse(sideband, record);
    }
    __atomic_store_n(&control->data_tail, head, __ATOMIC_SEQ_CST);
    /* The kernel reports a loss only along with its next record, which may never come. */
    if (__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) - start >
        BUFFER_BYTES - MAX_RECORD_BYTES) {
        sideband->overflows++;
        queue(sideband, CHANGE_UNKNOWN, 0, now);
    }
}

static int by_time(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const struct change *a = left, *b = right;

    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

uint64_t sideband__read(struct sideband *sideband)
{
    uint64_t now = system__now_ns();
    unsigned before = sideband->changes.length;

    for (unsigned i = 0; i < sideband->buffers->len; i++)
        read_buffer(sideband, g_array_index(sideband->buffers, struct buffer, i).control, now);
    if (sideband->changes.length != before)
        g_queue_sort(&sideband->changes, by_time, NULL);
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
