/* Samples without BPF: each thread has a timer, and the kernel copies its registers and stack. */
#include <errno.h>
#include <unistd.h>

#include "arch/perf_registers.h"
#include "base/system.h"
#include "engine/sampler/source.h"
#include "engine/sampler/task_events.h"
#include "target/exit_watch.h"
#include "target/threads.h"

/* A sample takes the room of the largest stack, however small its own is. */
#define MAX_BUFFER_BYTES (4UL << 20)
#define MIN_BUFFER_BYTES (64UL << 10)
#define SAMPLES_PER_BUFFER 32
#define MIN_STACK_BYTES (8UL << 10)
/* The size of a record is a 16-bit number, and the kernel's frames need room too. */
#define MAX_STACK_BYTES (62UL << 10)
/* PERF_FORMAT_LOST, of Linux 6.0. */
#define FORMAT_LOST (1U << 4)

/* The layouts of perf_event_open(2). A sample starts with this, and each other record ends so. */
struct identity {
    uint32_t pid, tid;
    uint64_t time_ns, event;
    uint32_t cpu, reserved;
};

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[SAMPLER_NAME_SIZE];
};

struct lost_record {
    struct perf_event_header header;
    uint64_t event, count;
};

struct thread_facts {
    char name[SAMPLER_NAME_SIZE];
    /*
     * By CPU, the timer whose samples are taken. A thread that starts while aeprof attaches can
     * inherit one, and be given another.
     */
    uint64_t timers[];
};

struct perf_source {
    struct source source;
    struct source_options options;
    struct perf_event_attr event;
    struct task_events *events;
    GHashTable *threads;  /* tid -> struct thread_facts */
    GHashTable *living;   /* pid -> struct exit_watch */
    GHashTable *forks;    /* the PIDs that are sampled until they call exec */
    GHashTable *left_out; /* those that have, and their children */
    bool with_forks;
    struct source_totals totals;
    uint64_t reported_losses, most_losses;
    uint64_t stack[(RED_ZONE + MAX_STACK_BYTES) / sizeof(uint64_t)];
};

static struct perf_source *own(struct source *source)
{
    return (struct perf_source *)source;
}

static void forget_process(struct source *source, pid_t pid)
{
    g_hash_table_remove(own(source)->living, GINT_TO_POINTER(pid));
}

static void on_process_exit(void *source, pid_t pid)
{
    forget_process(source, pid);
}

static void note_process(struct perf_source *source, pid_t pid)
{
    struct exit_watch *watch = exit_watch__new(pid, on_process_exit, source, NULL);

    if (watch)
        g_hash_table_insert(source->living, GINT_TO_POINTER(pid), watch);
}

static struct thread_facts *new_thread(struct perf_source *source, pid_t tid, const char *name)
{
    struct thread_facts *thread =
        g_malloc0(sizeof *thread + system__cpu_count() * sizeof thread->timers[0]);

    g_strlcpy(thread->name, name, sizeof thread->name);
    g_hash_table_insert(source->threads, GINT_TO_POINTER(tid), thread);
    return thread;
}

static struct thread_facts *find_thread(struct perf_source *source, pid_t tid)
{
    struct thread_facts *thread = g_hash_table_lookup(source->threads, GINT_TO_POINTER(tid));
    g_autofree char *name = thread ? NULL : threads__name(tid);

    return thread ? thread : new_thread(source, tid, name ? name : "");
}

static void on_fork(struct perf_source *source, const struct task_record *record)
{
    void *child = GINT_TO_POINTER(record->pid);

    new_thread(source, record->tid, find_thread(source, record->parent_tid)->name);
    if (record->pid == record->parent_pid)
        return;
    if (g_hash_table_contains(source->left_out, GINT_TO_POINTER(record->parent_pid))) {
        g_hash_table_add(source->left_out, child);
        return;
    }
    g_hash_table_remove(source->left_out, child);
    note_process(source, record->pid);
    if (source->with_forks)
        g_hash_table_add(source->forks, child);
}

static void on_name(struct perf_source *source, const struct name_record *record)
{
    void *process = GINT_TO_POINTER(record->pid);

    if (!(record->header.misc & PERF_RECORD_MISC_COMM_EXEC)) {
        g_strlcpy(find_thread(source, record->tid)->name, record->name, SAMPLER_NAME_SIZE);
        return;
    }
    new_thread(source, record->tid, record->name);
    if (g_hash_table_remove(source->forks, process)) {
        g_hash_table_add(source->left_out, process);
        forget_process(&source->source, record->pid);
    }
}

static const struct identity *identity_of(const struct perf_event_header *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        return (const void *)(record + 1);
    return (const void *)((const char *)record + record->size - sizeof(struct identity));
}

/* Each of these reads one part of a sample, and returns where the next begins. */
static const uint64_t *read_kernel_stack(const uint64_t *word, struct sample *sample)
{
    uint64_t count = *word++;

    /* The first entry only says that the kernel's frames follow. */
    sample->kernel_stack = word + 1;
    sample->kernel_depth = count ? count - 1 : 0;
    return word + count;
}

static const uint64_t *read_registers(const uint64_t *word, struct sample *sample)
{
    if (*word++ == PERF_SAMPLE_REGS_ABI_NONE)
        return word;
    return arch__from_perf_registers(word, &sample->user);
}

static void read_stack(struct perf_source *source, const uint64_t *word, struct sample *sample)
{
    const size_t red_words = RED_ZONE / sizeof(uint64_t);
    uint64_t room = *word++;
    uint64_t size = room ? word[room / sizeof *word] : 0;

    if (!sample->user.value[REGISTER_IP])
        return;
    /*
     * The kernel copies nothing below the stack pointer. An epilogue's rules still point there, at
     * registers that it has popped, and of those only the frame pointer leads to a caller.
     */
    for (size_t i = 0; i < red_words; i++)
        source->stack[i] = sample->user.value[REGISTER_FP];
    memcpy(source->stack + red_words, word, size);
    sample->stack = (const uint8_t *)source->stack;
    sample->stack_address = sample->user.value[REGISTER_SP] - RED_ZONE;
    sample->stack_size = RED_ZONE + size;
    sample->stack_limited = size == room;
    sample->stack_ends_at_hole = size < room;
}

static void on_sample(struct perf_source *source, const struct perf_event_header *record)
{
    const struct identity *identity = identity_of(record);
    const uint64_t *word = (const uint64_t *)(identity + 1);
    struct thread_facts *thread = find_thread(source, identity->tid);
    struct sample sample = {
        .time_ns = identity->time_ns,
        .pid = identity->pid,
        .tid = identity->tid,
        .cpu = identity->cpu,
    };

    if (!thread->timers[sample.cpu])
        thread->timers[sample.cpu] = identity->event;
    if (thread->timers[sample.cpu] != identity->event ||
        g_hash_table_contains(source->left_out, GINT_TO_POINTER(sample.pid)))
        return;
    if (source->event.sample_type & PERF_SAMPLE_CALLCHAIN)
        word = read_kernel_stack(word, &sample);
    read_stack(source, read_registers(word, &sample), &sample);
    source->options.on_sample(source->options.context, &sample, thread->name, 0);
}

static void dispatch(struct perf_source *source, const struct perf_event_header *record)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        on_sample(source, record);
        break;
    case PERF_RECORD_FORK:
        on_fork(source, (const void *)record);
        break;
    case PERF_RECORD_EXIT:
        g_hash_table_remove(source->threads,
                            GINT_TO_POINTER(((const struct task_record *)record)->tid));
        break;
    case PERF_RECORD_COMM:
        on_name(source, (const void *)record);
        break;
    case PERF_RECORD_LOST:
        source->reported_losses += ((const struct lost_record *)record)->count;
        break;
    default:
        break;
    }
}

static uint64_t next_time(struct perf_source *source, unsigned buffer)
{
    const struct perf_event_header *record = task_events__peek(source->events, buffer);

    return record ? identity_of(record)->time_ns : UINT64_MAX;
}

/* Merges the buffers by time, because a sample needs the mappings of its own moment. */
static bool read_records(struct source *base, uint64_t until_ns)
{
    struct perf_source *source = own(base);
    unsigned count = task_events__buffer_count(source->events);
    g_autofree uint64_t *times = g_new0(uint64_t, count + 1);

    for (unsigned i = 0; i < count; i++)
        times[i] = next_time(source, i);
    for (;;) {
        const struct perf_event_header *record;
        unsigned oldest = 0;

        for (unsigned i = 1; i < count; i++)
            if (times[i] < times[oldest])
                oldest = i;
        if (times[oldest] > until_ns)
            return true;
        record = task_events__peek(source->events, oldest);
        dispatch(source, record);
        task_events__skip(source->events, oldest, record);
        times[oldest] = next_time(source, oldest);
    }
}

static bool add(struct source *base, pid_t pid, enum target_mode mode, GError **error)
{
    struct perf_source *source = own(base);
    g_autoptr(GArray) threads = threads__list(pid);

    /* A thread may be gone when its samples are read. */
    for (unsigned i = 0; i < threads->len; i++)
        find_thread(source, g_array_index(threads, pid_t, i));
    note_process(source, pid);
    source->with_forks = mode == TARGET_WITH_FORKS;
    if (mode == TARGET_WAITING)
        return task_events__follow(source->events, pid, error);
    return task_events__watch(source->events, pid, mode != TARGET_WATCHED, error);
}

static GArray *targets(struct source *source)
{
    g_autoptr(GList) keys = g_hash_table_get_keys(own(source)->living);
    GArray *pids = g_array_new(false, false, sizeof(pid_t));

    for (const GList *key = keys; key; key = key->next)
        g_array_append_vals(pids, &(pid_t){GPOINTER_TO_INT(key->data)}, 1);
    return pids;
}

static void pause_timers(struct source *source, bool paused)
{
    perf_event__enable_all(task_events__descriptors(own(source)->events), !paused);
}

/* A loss is reported only along with the next record, so the last ones must be asked for. */
static struct source_totals totals(struct source *base, bool thorough)
{
    struct perf_source *source = own(base);
    const GArray *timers = task_events__descriptors(source->events);
    struct source_totals sums = source->totals;

    for (unsigned i = 0; thorough && i < timers->len; i++) {
        struct {
            uint64_t ns, lost;
        } values = {0};

        if (read(g_array_index(timers, int, i), &values, sizeof values) > 0) {
            sums.cpu_ns += values.ns;
            sums.lost_samples += values.lost;
        }
    }
    source->most_losses = MAX(source->most_losses, MAX(sums.lost_samples, source->reported_losses));
    sums.lost_samples = source->most_losses;
    return sums;
}

static void stop(struct source *source)
{
    pause_timers(source, true);
    own(source)->totals = totals(source, true);
    g_array_set_size(task_events__descriptors(own(source)->events), 0);
}

static void free_source(struct source *base)
{
    struct perf_source *source = own(base);

    task_events__free(source->events);
    g_hash_table_unref(source->threads);
    g_hash_table_unref(source->living);
    g_hash_table_unref(source->forks);
    g_hash_table_unref(source->left_out);
    g_free(source);
}

static bool is_allowed(struct perf_event_attr event)
{
    AUTO_CLOSE int fd = -1;

    event.disabled = 1;
    fd = perf_event__open(event, 0, -1);
    return fd >= 0;
}

/* The most that this kernel gives this user. */
static struct perf_event_attr choose_event(struct perf_event_attr event)
{
    event.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |
                        PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = arch__perf_register_mask();
    event.sample_stack_user = MIN_STACK_BYTES;
    event.comm = event.comm_exec = event.task = event.exclude_hv = event.exclude_callchain_user = 1;
    if (is_allowed(event))
        event.sample_type |= PERF_SAMPLE_CALLCHAIN;
    else
        event.exclude_kernel = 1;
    event.read_format = FORMAT_LOST;
    if (!is_allowed(event))
        event.read_format = 0;
    return event;
}

/* The limit on locked memory is shared with the user's other programs, so only trying can tell. */
static bool open_buffers(struct perf_source *source, GError **error)
{
    for (size_t bytes = MAX_BUFFER_BYTES; !source->events && bytes >= MIN_BUFFER_BYTES;
         bytes /= 2) {
        source->event.sample_stack_user =
            CLAMP(bytes / SAMPLES_PER_BUFFER, MIN_STACK_BYTES, MAX_STACK_BYTES);
        source->events = task_events__new(
            &(struct task_events_options){source->event, bytes, bytes / 4, source->options.wakeups},
            bytes == MIN_BUFFER_BYTES ? error : NULL);
    }
    return source->events;
}

struct source *perf_source__new(const struct source_options *options, GError **error)
{
    struct perf_source *source = g_new0(struct perf_source, 1);

    source->source = (struct source){
        .add = add,
        .remove = forget_process,
        .targets = targets,
        .pause = pause_timers,
        .stop = stop,
        .read = read_records,
        .totals = totals,
        .free = free_source,
    };
    source->options = *options;
    source->event = choose_event(options->event);
    source->totals.user_mode_only = source->event.exclude_kernel;
    source->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    source->living = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)exit_watch__free);
    source->forks = g_hash_table_new(NULL, NULL);
    source->left_out = g_hash_table_new(NULL, NULL);
    if (open_buffers(source, error))
        return &source->source;
    free_source(&source->source);
    return NULL;
}
