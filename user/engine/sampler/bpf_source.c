/* Loads and attaches bpf/sampler.bpf.c, and reads its ring. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/system.h"
#include "base/worker.h"
#include "engine/bpf_support.h"
#include "engine/kernel_types.h"
#include "engine/perf_event.h"
#include "engine/sampler/lock_waits.h"
#include "engine/sampler/off_cpu.h"
#include "engine/sampler/ring.h"
#include "engine/sampler/source.h"
#include "sampler.skel.h"
#include "target/threads.h"

/* Room for about a second of ordinary stacks, while the reader is busy elsewhere. */
#define RING_BYTES_PER_SAMPLE 4096UL
#define MIN_RING_BYTES (2UL << 20)
#define FULL_RATE 1024
#define MAX_RING_BYTES (64UL << 20)
/* A record takes microseconds to write. */
#define READ_ATTEMPTS 1000
#define LONGEST_RECORD (sizeof(struct sample_record) + SAMPLER_MAX_STACK + 4096UL)

G_STATIC_ASSERT(SAMPLER_REGISTERS == REGISTER_COUNT);

struct bpf_source {
    struct source source;
    struct source_options options;
    struct sampler_bpf *programs;
    struct ring *ring;
    struct lock_waits *lock_waits;
    GArray *timers;
    uint64_t until_ns;
    GThread *detacher;
    bool has_new_targets;
};

static struct bpf_source *own(struct source *source)
{
    return (struct bpf_source *)source;
}

/* Events and waits come at a rate of their own. */
static size_t ring_bytes(const struct source_options *options)
{
    size_t rate = options->frequency && !options->wait_budget ? options->frequency : FULL_RATE;
    size_t wanted = MAX(system__cpu_count(), 2) * MIN(rate, FULL_RATE) * RING_BYTES_PER_SAMPLE;

    return 1UL << g_bit_storage(CLAMP(wanted, MIN_RING_BYTES, MAX_RING_BYTES) - 1);
}

static struct sample sample_of(const struct sample_record *record)
{
    struct sample sample = {
        .time_ns = record->time_ns,
        .pid = record->pid,
        .tid = record->tid,
        .cpu = record->cpu,
        .cgroup_id = record->cgroup_id,
        .in_system_call = record->flags & RECORD_IN_SYSTEM_CALL,
        .in_uprobe = record->flags & RECORD_STEPPING,
        .kernel_stack = (const uint64_t *)record->kernel_stack,
        .kernel_depth = record->kernel_depth,
    };

    if (!(record->flags & RECORD_NO_USER_STACK)) {
        memcpy(sample.user.value, record->registers, sizeof sample.user.value);
        sample.stack = record->stack;
        sample.stack_address = record->stack_address;
        sample.stack_size = record->stack_size;
        sample.stack_limited = record->stack_size >= SAMPLER_MAX_STACK;
    }
    return sample;
}

static void on_lock_wait(void *context, const struct sample_record *record, struct waited waited)
{
    const struct source_options *options = context;
    struct sample sample = sample_of(record);

    sample.activity = ACTIVITY_CONTENDING;
    sample.waited = waited;
    options->on_sample(options->context, &sample, record->thread_name, off_cpu__cost_ns(record));
}

static void hand_on(void *context, const struct sample_record *record)
{
    struct bpf_source *source = context;
    struct sample sample = sample_of(record);

    if (record->flags & RECORD_LOCK_WAIT)
        lock_waits__deliver(source->lock_waits, record);
    else if (record->wait.weight_ns)
        off_cpu__deliver(&source->options, record, &sample);
    else
        source->options.on_sample(source->options.context, &sample, record->thread_name,
                                  record->cost_ns);
}

/* Under load the ring may never be empty. */
static bool deliver(void *context, const void *data)
{
    struct bpf_source *source = context;
    const struct sample_record *record = data;

    hand_on(source, record);
    return record->time_ns <= source->until_ns;
}

static int ring_fd(const struct bpf_source *source)
{
    return bpf_map__fd(source->programs->maps.samples);
}

static int targets_fd(const struct bpf_source *source)
{
    return bpf_map__fd(source->programs->maps.targets);
}

static void set_cgroup(struct source *source, int directory)
{
    int map = bpf_map__fd(own(source)->programs->maps.cgroup);

    if (directory < 0 || bpf_map_update_elem(map, &(uint32_t){0}, &directory, BPF_ANY) != 0)
        bpf_map_delete_elem(map, &(uint32_t){0});
}

/* What an idle CPU does belongs to no process, so only the kernel's own namespace may see it. */
static void choose_scope(struct sampler_bpf *programs, bool everything)
{
    bool sees_idle_cpus = everything && bpf_support__pid_namespace() == FIRST_PID_NAMESPACE;

    programs->rodata->everything = everything;
    bpf_program__set_autoload(programs->progs.on_softirq_entry, sees_idle_cpus);
    bpf_program__set_autoload(programs->progs.on_softirq_exit, sees_idle_cpus);
}

/* Sets errno when it fails. */
static bool load(struct bpf_source *source)
{
    size_t room = ring_bytes(&source->options);
    struct epoll_event wakeup = {.events = EPOLLIN | EPOLLET};
    struct sampler_bpf *programs = source->programs =
        sampler_bpf__open_opts(kernel_types__open_options());

    if (!programs)
        return false;
    programs->rodata->pid_namespace_inode = bpf_support__pid_namespace();
    programs->rodata->has_cgroup = source->options.cgroup;
    programs->rodata->own_pid = getpid();
    choose_scope(programs, source->options.everything);
    programs->rodata->wakeup_bytes = room / 4;
    lock_waits__prepare(programs);
    if (source->options.wait_budget)
        off_cpu__prepare(programs, source->options.wait_budget);
    if (bpf_map__set_max_entries(programs->maps.samples, room) != 0 ||
        sampler_bpf__load(programs) != 0 || sampler_bpf__attach(programs) != 0 ||
        (source->options.wait_budget && !off_cpu__attach(programs)))
        return false;
    source->lock_waits = lock_waits__new(
        &(struct lock_waits_options){programs, source->options.hook_budget,
                                     source->options.leisurely, on_lock_wait, &source->options});
    if (!source->lock_waits)
        return false;
    source->ring = ring__new(ring_fd(source), room, LONGEST_RECORD);
    return source->ring &&
           epoll_ctl(source->options.wakeups, EPOLL_CTL_ADD, ring_fd(source), &wakeup) == 0;
}

static bool start_timers(struct bpf_source *source, GError **error)
{
    struct perf_event_attr event = source->options.event;
    int program = bpf_program__fd(source->programs->progs.on_tick);

    event.disabled = 1;
    for (unsigned cpu = 0; cpu < system__cpu_count(); cpu++) {
        int fd = perf_event__open(event, -1, cpu);

        if (fd < 0 && errno == ENODEV)
            continue;
        if (fd >= 0)
            g_array_append_val(source->timers, fd);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) != 0 ||
            ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
            return perf_event__failed(error, "the sampling timer");
    }
    return true;
}

static void free_source(struct source *base)
{
    struct bpf_source *source = own(base);

    if (source->detacher)
        g_thread_join(source->detacher);
    lock_waits__free(source->lock_waits);
    g_array_unref(source->timers);
    ring__free(source->ring);
    sampler_bpf__destroy(source->programs);
    g_free(source);
}

static bool add(struct source *base, pid_t pid, enum target_mode mode, GError **error)
{
    struct bpf_source *source = own(base);
    uint32_t value = mode;

    if (bpf_map_update_elem(targets_fd(source), &pid, &value, BPF_ANY) != 0)
        return fail(error, errno, "cannot sample process %d (%m): name at most %d processes", pid,
                    SAMPLER_MAX_PROCESSES);
    source->has_new_targets = true;
    if (mode != TARGET_WAITING)
        lock_waits__enrol(source->lock_waits);
    return true;
}

static void remove_target(struct source *base, pid_t pid)
{
    struct bpf_source *source = own(base);

    bpf_map_delete_elem(targets_fd(source), &pid);
}

static GArray *everything_but_aeprof(const struct bpf_source *source)
{
    GArray *pids = threads__processes();

    for (unsigned i = pids->len; i-- > 0;) {
        uint32_t mode;

        if (bpf_map_lookup_elem(targets_fd(source), &g_array_index(pids, pid_t, i), &mode) == 0 &&
            (mode == TARGET_WAITING || mode == TARGET_OWN))
            g_array_remove_index_fast(pids, i);
    }
    return pids;
}

/* In one batch, because a walk from key to key starts over whenever its key is deleted. */
static GArray *chosen_targets(const struct bpf_source *source)
{
    g_autofree pid_t *pids = g_new(pid_t, SAMPLER_MAX_PROCESSES);
    g_autofree uint32_t *modes = g_new(uint32_t, SAMPLER_MAX_PROCESSES);
    GArray *sampled = g_array_new(false, false, sizeof(pid_t));
    uint32_t count = SAMPLER_MAX_PROCESSES, next;

    if (bpf_map_lookup_batch(targets_fd(source), NULL, &next, pids, modes, &count, NULL) != 0 &&
        errno != ENOENT)
        count = 0;
    for (uint32_t i = 0; i < count; i++)
        if (modes[i] != TARGET_WAITING)
            g_array_append_val(sampled, pids[i]);
    return sampled;
}

static GArray *targets(struct source *source)
{
    return (own(source)->options.everything ? everything_but_aeprof : chosen_targets)(own(source));
}

static void cut_waits(struct source *base, bool keep)
{
    struct bpf_source *source = own(base);

    lock_waits__cut(source->lock_waits, keep);
    if (!source->options.wait_budget)
        return;
    if (keep && !source->programs->bss->waits_paused)
        off_cpu__list(source->programs->links.cut_waits, hand_on, source);
    else
        off_cpu__restart(source->programs);
}

static void pause_waits(struct bpf_source *source, bool paused)
{
    if (!source->options.wait_budget || source->programs->bss->waits_paused == paused)
        return;
    cut_waits(&source->source, paused);
    source->programs->bss->waits_paused = paused;
}

static void pause_timers(struct source *base, bool paused)
{
    struct bpf_source *source = own(base);

    perf_event__enable_all(source->timers, !paused);
    pause_waits(source, paused);
    lock_waits__pause(source->lock_waits, paused);
}

static void *detach(void *context)
{
    struct bpf_source *source = context;

    lock_waits__stop(source->lock_waits);
    sampler_bpf__detach(source->programs);
    return NULL;
}

static void stop(struct source *base)
{
    struct bpf_source *source = own(base);

    /* Closing is not enough while a child that has not yet called exec holds a copy. */
    pause_timers(base, true);
    /* Leaving a tracepoint can wait 70 ms for the kernel, and the report need not. */
    if (!source->detacher)
        source->detacher = worker__start("detacher", detach, source);
}

static bool read_ring(struct source *base, uint64_t until_ns)
{
    struct bpf_source *source = own(base);

    if (source->options.wait_budget && source->has_new_targets && !source->detacher)
        off_cpu__enrol(source->programs);
    source->has_new_targets = false;
    source->until_ns = until_ns;
    for (int i = 0; i < READ_ATTEMPTS; i++) {
        if (ring__read(source->ring, deliver, source)) {
            lock_waits__flush(source->lock_waits, until_ns);
            return true;
        }
    }
    return false;
}

static bool borrows_memory(struct source *source, pid_t child)
{
    return bpf_map_delete_elem(bpf_map__fd(own(source)->programs->maps.borrowers), &child) == 0;
}

static struct source_totals totals(struct source *source, G_GNUC_UNUSED bool thorough)
{
    const struct sampler_bpf *programs = own(source)->programs;

    return (struct source_totals){
        .lost_samples = programs->bss->lost_samples,
        .lost_waits = programs->bss->lost_waits,
        .lost_lock_waits = programs->bss->lost_lock_waits,
        .lock_cycle_ns = lock_waits__cycle_ns(own(source)->lock_waits),
        .lost_processes = programs->bss->lost_processes,
        .unseen_processes = programs->bss->unseen_processes,
    };
}

struct source *bpf_source__new(const struct source_options *options, GError **error)
{
    struct bpf_source *source = g_new0(struct bpf_source, 1);

    source->source = (struct source){
        .add = add,
        .remove = remove_target,
        .set_cgroup = set_cgroup,
        .targets = targets,
        .borrows_memory = borrows_memory,
        .pause = pause_timers,
        .cut_waits = cut_waits,
        .stop = stop,
        .read = read_ring,
        .totals = totals,
        .free = free_source,
    };
    source->options = *options;
    source->timers = perf_event__new_list();
    if (!load(source))
        bpf_support__load_failed(error, errno, "sampling");
    else if ((!options->everything || add(&source->source, getpid(), TARGET_OWN, error)) &&
             start_timers(source, error))
        return &source->source;
    free_source(&source->source);
    return NULL;
}
