/* Opens perf events on the targets' threads, and reads the buffers that they share. */
#include "engine/sampler/task_events.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/system.h"
#include "target/threads.h"

/* A thread inherits its creator's events, so only a race makes a further look find any. */
#define MAX_THREAD_PASSES 4

/* One CPU's buffer. It belongs to an idle event on aeprof itself, so it outlives every target. */
struct buffer {
    int cpu, fd;
    struct perf_event_mmap_page *control;
    size_t mapped_bytes;
};

struct task_events {
    struct task_events_options options;
    GArray *buffers;
    GArray *descriptors;
    uint64_t wrapped[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* a record that was in two pieces */
};

static struct buffer *nth(const struct task_events *events, unsigned index)
{
    return &g_array_index(events->buffers, struct buffer, index);
}

static void release_buffer(void *pointer)
{
    struct buffer *buffer = pointer;

    if (buffer->control != MAP_FAILED)
        munmap(buffer->control, buffer->mapped_bytes);
    close(buffer->fd);
}

static bool add_buffer(struct task_events *events, int cpu, GError **error)
{
    const struct perf_event_attr owner = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = events->options.wakeup_bytes,
    };
    struct epoll_event wakeup = {.events = EPOLLIN | EPOLLET};
    struct buffer buffer = {.cpu = cpu,
                            .fd = perf_event__open(owner, 0, cpu),
                            .mapped_bytes = getpagesize() + events->options.buffer_bytes};

    if (buffer.fd < 0)
        return errno == ENODEV || perf_event__failed(error, "sampling");
    buffer.control =
        mmap(NULL, buffer.mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, buffer.fd, 0);
    g_array_append_val(events->buffers, buffer);
    if (buffer.control == MAP_FAILED ||
        epoll_ctl(events->options.wakeups, EPOLL_CTL_ADD, buffer.fd, &wakeup) != 0)
        return fail(error, ENOMEM,
                    "cannot set up a perf buffer for CPU %d (%m): raise ulimit -l or "
                    "kernel.perf_event_mlock_kb",
                    cpu);
    return true;
}

struct task_events *task_events__new(const struct task_events_options *options, GError **error)
{
    struct task_events *events = g_new0(struct task_events, 1);

    events->options = *options;
    events->options.event.sample_id_all = events->options.event.use_clockid = 1;
    events->options.event.clockid = CLOCK_MONOTONIC;
    events->descriptors = perf_event__new_list();
    events->buffers = g_array_new(false, false, sizeof(struct buffer));
    g_array_set_clear_func(events->buffers, release_buffer);
    for (unsigned cpu = 0; cpu < system__cpu_count(); cpu++) {
        if (!add_buffer(events, cpu, error)) {
            task_events__free(events);
            return NULL;
        }
    }
    return events;
}

void task_events__free(struct task_events *events)
{
    if (!events)
        return;
    g_array_unref(events->descriptors);
    g_array_unref(events->buffers);
    g_free(events);
}

/* Takes over `fd`, which may be the -1 of a failure. */
static bool connect_event(struct task_events *events, int fd, const struct buffer *buffer)
{
    if (fd < 0)
        return false;
    g_array_append_val(events->descriptors, fd);
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) == 0;
}

/* An inherited event has to be tied to one CPU. A thread that has just ended is no fault. */
static bool record_thread(struct task_events *events, struct perf_event_attr event, pid_t tid,
                          GError **error)
{
    event.inherit = 1;
    for (unsigned i = 0; i < events->buffers->len; i++)
        if (!connect_event(events, perf_event__open(event, tid, nth(events, i)->cpu),
                           nth(events, i)))
            return errno == ESRCH || perf_event__failed(error, "the target's threads");
    return true;
}

bool task_events__follow(struct task_events *events, pid_t pid, GError **error)
{
    struct perf_event_attr event = events->options.event;

    event.disabled = event.enable_on_exec = 1;
    return record_thread(events, event, pid, error);
}

bool task_events__watch(struct task_events *events, pid_t pid, bool with_children, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct perf_event_attr event = events->options.event;

    event.inherit_thread = !with_children;
    for (int pass = 0; pass < MAX_THREAD_PASSES; pass++) {
        g_autoptr(GArray) threads = threads__list(pid);
        unsigned before = g_hash_table_size(seen);

        for (unsigned i = 0; i < threads->len; i++) {
            pid_t tid = g_array_index(threads, pid_t, i);

            if (g_hash_table_add(seen, GINT_TO_POINTER(tid)) &&
                !record_thread(events, event, tid, error))
                return false;
        }
        if (g_hash_table_size(seen) == before)
            break;
    }
    return true;
}

bool task_events__watch_all(struct task_events *events, GError **error)
{
    for (unsigned i = 0; i < events->buffers->len; i++)
        if (!connect_event(events, perf_event__open(events->options.event, -1, nth(events, i)->cpu),
                           nth(events, i)))
            return perf_event__failed(error, "the whole system");
    return true;
}

GArray *task_events__descriptors(const struct task_events *events)
{
    return events->descriptors;
}

unsigned task_events__buffer_count(const struct task_events *events)
{
    return events->buffers->len;
}

size_t task_events__unread_bytes(const struct task_events *events, unsigned buffer)
{
    const struct perf_event_mmap_page *control = nth(events, buffer)->control;

    return __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) - control->data_tail;
}

const struct perf_event_header *task_events__peek(struct task_events *events, unsigned buffer)
{
    const struct perf_event_mmap_page *control = nth(events, buffer)->control;
    const char *data = (const char *)control + control->data_offset;
    size_t offset = control->data_tail % events->options.buffer_bytes;
    size_t first = events->options.buffer_bytes - offset;
    /* Sizes are multiples of 8, so a header is never in two pieces. */
    const struct perf_event_header *record = (const void *)(data + offset);

    if (!task_events__unread_bytes(events, buffer))
        return NULL;
    if (record->size <= first)
        return record;
    memcpy(events->wrapped, record, first);
    memcpy((char *)events->wrapped + first, data, record->size - first);
    return (const void *)events->wrapped;
}

void task_events__skip(struct task_events *events, unsigned buffer,
                       const struct perf_event_header *record)
{
    struct perf_event_mmap_page *control = nth(events, buffer)->control;

    __atomic_store_n(&control->data_tail, control->data_tail + record->size, __ATOMIC_SEQ_CST);
}
