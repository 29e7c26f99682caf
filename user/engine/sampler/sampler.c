/* Merges the samples and the side-band records by time, from GLib's main loop. */
#include "engine/sampler/sampler.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/epoll.h>

#include "base/system.h"
#include "engine/bpf_support.h"
#include "engine/sampler/backlog.h"
#include "engine/sampler/recorder.h"
#include "engine/sampler/sideband.h"
#include "engine/sampler/source.h"
#include "engine/sampler/timer.h"
#include "target/cgroup.h"
#include "target/threads.h"

/*
 * Samples are read on a timer of our own. Were we woken by a sample, we would always run just after
 * a tick and be gone by the next, and the thread that we displaced would be charged for our time.
 */
#define READ_INTERVAL_MS 100
/* After a wakeup, further records gather for this long. */
#define QUIET_MS 2
/* A leisurely sampler doubles that with each wakeup, until the machine has been quiet for as long.
 */
#define LONGEST_QUIET_MS 128
/* Up to this frequency, it reads the samples once a second. */
#define LEISURELY_FREQUENCY 100
/* How long the start of a run may wait for the mappings of the processes that are there. */
#define FIRST_LOOK_NS (150 * NS_PER_MS)
/* The name of process 0, which is what idle CPUs do for devices and timers. */
#define IDLE_NAME "[interrupts]"
#define SWEEP_INTERVAL_NS (200 * NS_PER_MS)

struct sampler {
    struct sampler_options options;
    GError *bpf_error;
    struct source *source;
    struct sideband *sideband;
    struct lineage *members; /* the side-band's, if it records on every CPU and picks them out */
    struct recorder *recorder;
    struct backlog *backlog;
    GHashTable *cgroups; /* ID -> path, or NULL */
    uint64_t period_ns;
    uint64_t samples, samples_cost_ns;
    uint64_t waits_cost_ns;
    double wait_weights, wait_squares; /* sums over the waits that stand for others */
    struct source_totals at_reset, at_cut;
    bool is_cut;
    uint64_t earlier_lost_events; /* those of earlier slices */

    int wakeups; /* an epoll set of all the buffers */
    guint ticker;
    guint listener; /* waits on `wakeups`, or for the quiet time to end */
    unsigned quiet_ms;
    uint64_t woken_ns, hurried_until_ns;
    bool draining;
    uint64_t sideband_read_ns, swept_ns;
};

static void rescan_targets(struct sampler *sampler)
{
    g_autoptr(GArray) pids = sampler->source->targets(sampler->source);

    if (sampler->options.everything) {
        backlog__add(sampler->backlog, pids);
        return;
    }
    for (unsigned i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);

        /* The record of its fork may be among the lost. */
        if (sampler->members && lineage__get(sampler->members, pid) == MEMBER_NOT)
            lineage__set(sampler->members, pid, MEMBER_WITH_CHILDREN);
        recorder__scan(sampler->recorder, pid, NULL);
    }
}

static void announce_fork(struct sampler *sampler, const struct change *fork)
{
    struct source *source = sampler->source;

    if (sampler->options.on_fork)
        sampler->options.on_fork(sampler->options.context, fork->parent, fork->pid,
                                 (sampler->options.cgroup || sampler->options.everything) &&
                                     source->borrows_memory(source, fork->pid));
}

static void apply_changes(struct sampler *sampler, uint64_t until_ns)
{
    struct change *change;

    if (until_ns > sampler->sideband_read_ns)
        sampler->sideband_read_ns = sideband__read(sampler->sideband);
    while ((change = sideband__next(sampler->sideband, until_ns))) {
        if (change->kind == CHANGE_FORK)
            backlog__hasten(sampler->backlog, change->parent);
        if (change->kind == CHANGE_UNKNOWN)
            rescan_targets(sampler);
        else
            recorder__apply(sampler->recorder, change);
        if (change->kind == CHANGE_FORK)
            announce_fork(sampler, change);
        change__free(change);
    }
}

static void release_path(char *path)
{
    g_clear_pointer(&path, g_ref_string_release);
}

/* Groups that follow each other at one path share its text, by which threads are told apart. */
static const char *cgroup_of(struct sampler *sampler, uint64_t id)
{
    void *path = NULL;

    if (id && !g_hash_table_lookup_extended(sampler->cgroups, GSIZE_TO_POINTER(id), NULL, &path)) {
        g_autofree char *found = cgroup__path(id);

        path = found ? g_ref_string_new_intern(found) : NULL;
        g_hash_table_insert(sampler->cgroups, GSIZE_TO_POINTER(id), path);
    }
    return path;
}

static void on_sample(void *context, struct sample *sample, const char *thread_name,
                      uint64_t cost_ns)
{
    struct sampler *sampler = context;

    if (sample->activity == ACTIVITY_RUNNING) {
        sampler->samples++;
        sampler->samples_cost_ns += cost_ns;
    } else {
        sampler->waits_cost_ns += cost_ns;
    }
    if (sample->waited.variance > 0 && sample->activity != ACTIVITY_CONTENDING) {
        sampler->wait_weights += sample->waited.ns;
        sampler->wait_squares += sample->waited.ns * sample->waited.ns;
    }
    apply_changes(sampler, sample->time_ns);
    backlog__hasten(sampler->backlog, sample->pid);
    sample->cgroup = cgroup_of(sampler, sample->cgroup_id);
    recorder__add(sampler->recorder, sample, sample->pid ? thread_name : IDLE_NAME);
}

void sampler__drain(struct sampler *sampler)
{
    uint64_t now;

    /* A callback may ask for this while a sample is half done. */
    if (sampler->draining)
        return;
    sampler->draining = true;
    now = sampler->sideband_read_ns = sideband__read(sampler->sideband);
    /* A change must wait for the samples that came before it. */
    if (sampler->source->read(sampler->source, now)) {
        apply_changes(sampler, now);
        if (now - sampler->swept_ns >= SWEEP_INTERVAL_NS) {
            recorder__sweep(sampler->recorder);
            sampler->swept_ns = now;
        }
    }
    sampler->draining = false;
}

static gboolean on_tick(void *context)
{
    struct sampler *sampler = context;

    sampler__drain(sampler);
    recorder__work_ahead(sampler->recorder);
    return G_SOURCE_CONTINUE;
}

static gboolean listen_for_records(void *context);

static unsigned next_quiet_ms(struct sampler *sampler)
{
    uint64_t now = system__now_ns();
    bool backs_off = sampler->options.leisurely && !sampler->options.everything &&
                     now > sampler->hurried_until_ns &&
                     now < sampler->woken_ns + 2 * NS_PER_MS * LONGEST_QUIET_MS;

    sampler->woken_ns = now;
    sampler->quiet_ms = backs_off ? MIN(2 * sampler->quiet_ms, LONGEST_QUIET_MS) : QUIET_MS;
    return sampler->quiet_ms;
}

static gboolean on_wakeup(int wakeups, G_GNUC_UNUSED GIOCondition condition, void *context)
{
    struct sampler *sampler = context;
    struct epoll_event ready[64];

    while (epoll_wait(wakeups, ready, G_N_ELEMENTS(ready), 0) == G_N_ELEMENTS(ready))
        continue;
    sampler->listener = g_timeout_add(next_quiet_ms(sampler), listen_for_records, sampler);
    sampler__drain(sampler);
    return G_SOURCE_REMOVE;
}

static gboolean listen_for_records(void *context)
{
    struct sampler *sampler = context;

    sampler->listener = g_unix_fd_add(sampler->wakeups, G_IO_IN, on_wakeup, sampler);
    return G_SOURCE_REMOVE;
}

void sampler__hurry(struct sampler *sampler, unsigned ms)
{
    sampler->hurried_until_ns = system__now_ns() + ms * NS_PER_MS;
    if (sampler->listener && sampler->quiet_ms > QUIET_MS) {
        g_source_remove(sampler->listener);
        listen_for_records(sampler);
    }
}

void sampler__set_cgroup(struct sampler *sampler, int directory)
{
    sampler->source->set_cgroup(sampler->source, directory);
}

static bool open_sideband(struct sampler *sampler, GError **error)
{
    if (sampler->wakeups < 0)
        return fail(error, errno, "cannot create an epoll set (%m): raise ulimit -n");
    sampler->sideband = sideband__new(sampler->options.binaries,
                                      sampler->bpf_error ? SMALL_SIDEBAND_BYTES : SIDEBAND_BYTES,
                                      sampler->wakeups, error);
    if (sampler->sideband)
        sideband__report_births(sampler->sideband, sampler->options.on_birth,
                                sampler->options.context);
    return sampler->sideband;
}

static bool open_source(struct sampler *sampler, GError **error)
{
    const struct source_options options = {
        .event = sampler__event(sampler) ? event__attributes(sampler__event(sampler))
                                         : timer__event(sampler->period_ns),
        .frequency = sampler__event(sampler) ? 0 : sampler->options.frequency,
        .everything = sampler->options.everything,
        .wakeups = sampler->wakeups,
        .cgroup = sampler->options.cgroup,
        .wait_budget = sampler->options.wait_budget,
        .hook_budget = sampler->options.wait_budget ? 0 : sampler->options.hook_budget,
        .leisurely = sampler->options.leisurely,
        .on_sample = on_sample,
        .context = sampler,
    };

    if (!sampler->bpf_error)
        sampler->source = bpf_source__new(&options, &sampler->bpf_error);
    if (!sampler->source && (sampler->options.cgroup || sampler->options.everything))
        return fail(error, sampler->bpf_error->code, "%s needs BPF; %s",
                    sampler->options.cgroup ? "--cgroup" : "-a", sampler->bpf_error->message);
    if (!sampler->source && sampler->options.wait_budget)
        return fail(error, sampler->bpf_error->code, "--off-cpu needs BPF; %s",
                    sampler->bpf_error->message);
    if (!sampler->source)
        sampler->source = perf_source__new(&options, error);
    return sampler->source;
}

struct sampler *sampler__new(const struct sampler_options *options, GError **error)
{
    struct sampler *sampler;

    if (!timer__check(options->frequency, error))
        return NULL;
    sampler = g_new0(struct sampler, 1);
    sampler->period_ns = timer__period_ns(options->frequency);
    sampler->recorder = recorder__new(options);
    sampler->backlog = backlog__new(sampler->recorder);
    sampler->cgroups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)release_path);
    sampler->wakeups = epoll_create1(EPOLL_CLOEXEC);
    sampler->options = *options;
    bpf_support__check(&sampler->bpf_error);
    if (!open_sideband(sampler, error) || !open_source(sampler, error)) {
        sampler__free(sampler);
        return NULL;
    }
    sampler->ticker = options->leisurely && options->frequency <= LEISURELY_FREQUENCY
                          ? g_timeout_add_seconds(1, on_tick, sampler)
                          : g_timeout_add(READ_INTERVAL_MS, on_tick, sampler);
    listen_for_records(sampler);
    return sampler;
}

static void leave_main_loop(struct sampler *sampler)
{
    backlog__stop(sampler->backlog);
    g_clear_handle_id(&sampler->ticker, g_source_remove);
    g_clear_handle_id(&sampler->listener, g_source_remove);
}

void sampler__free(struct sampler *sampler)
{
    if (!sampler)
        return;
    leave_main_loop(sampler);
    sideband__free(sampler->sideband);
    if (sampler->source)
        sampler->source->free(sampler->source);
    g_clear_error(&sampler->bpf_error);
    backlog__free(sampler->backlog);
    g_hash_table_unref(sampler->cgroups);
    recorder__free(sampler->recorder);
    system__close(&sampler->wakeups);
    g_free(sampler);
}

/* Has the side-band record a process, and `with_children`, those that it makes. */
static bool record(struct sampler *sampler, pid_t pid, bool with_children, bool has_started,
                   GError **error)
{
    struct task_events *events = sideband__events(sampler->sideband);

    if (sampler->bpf_error)
        return has_started ? task_events__watch(events, pid, with_children, error)
                           : task_events__follow(events, pid, error);
    sampler->members = sideband__record_members(sampler->sideband, error);
    if (!sampler->members)
        return false;
    /* The record of its own fork, if it is that young, must not come after this. */
    sideband__read(sampler->sideband);
    lineage__set(sampler->members, pid, with_children ? MEMBER_WITH_CHILDREN : MEMBER_ALONE);
    return true;
}

/* /proc is read after the events are open, so that no mapping can fall between the two. */
bool sampler__watch(struct sampler *sampler, pid_t pid, bool with_forks, GError **error)
{
    enum target_mode mode = sampler->options.cgroup ? TARGET_FOLLOWED
                            : with_forks            ? TARGET_WITH_FORKS
                                                    : TARGET_WATCHED;

    if (!threads__check_process(pid, error) ||
        !record(sampler, pid, mode == TARGET_FOLLOWED, true, error) ||
        !recorder__scan(sampler->recorder, pid, error) ||
        !sampler->source->add(sampler->source, pid, mode, error))
        return false;
    /* It may have gone during the scan. From here on, the source guards against PID reuse. */
    if (!threads__check_process(pid, error)) {
        sampler->source->remove(sampler->source, pid);
        return false;
    }
    return true;
}

bool sampler__follow(struct sampler *sampler, pid_t pid, GError **error)
{
    return threads__check_process(pid, error) &&
           (sampler->options.everything || record(sampler, pid, true, false, error)) &&
           sampler->source->add(sampler->source, pid, TARGET_WAITING, error);
}

bool sampler__watch_all(struct sampler *sampler, pid_t waiting, GError **error)
{
    if ((waiting && !sampler->source->add(sampler->source, waiting, TARGET_WAITING, error)) ||
        !task_events__watch_all(sideband__events(sampler->sideband), error))
        return false;
    recorder__apply(sampler->recorder, &(struct change){.kind = CHANGE_RENAME, .name = IDLE_NAME});
    rescan_targets(sampler);
    backlog__work(sampler->backlog, FIRST_LOOK_NS);
    return true;
}

const struct event *sampler__event(const struct sampler *sampler)
{
    return sampler->options.event.name ? &sampler->options.event : NULL;
}

const GError *sampler__bpf_error(const struct sampler *sampler)
{
    return sampler->bpf_error;
}

static struct source_totals totals(const struct sampler *sampler)
{
    return sampler->is_cut ? sampler->at_cut : sampler->source->totals(sampler->source, false);
}

bool sampler__user_mode_only(const struct sampler *sampler, uint64_t *cpu_ns)
{
    *cpu_ns = totals(sampler).cpu_ns ? totals(sampler).cpu_ns - sampler->at_reset.cpu_ns : 0;
    if (sampler__event(sampler))
        *cpu_ns = 0;
    return totals(sampler).user_mode_only;
}

uint64_t sampler__unseen_processes(const struct sampler *sampler)
{
    return totals(sampler).unseen_processes - sampler->at_reset.unseen_processes;
}

GArray *sampler__processes(const struct sampler *sampler)
{
    return sampler->source->targets(sampler->source);
}

/* A pause hands on the waits that are in progress, which must not overtake the samples before. */
static void drain_before_waits(struct sampler *sampler)
{
    if (sampler->options.wait_budget)
        sampler__drain(sampler);
}

void sampler__collect_waits(struct sampler *sampler)
{
    drain_before_waits(sampler);
    if (sampler->source->cut_waits)
        sampler->source->cut_waits(sampler->source, true);
}

void sampler__stop(struct sampler *sampler)
{
    leave_main_loop(sampler);
    drain_before_waits(sampler);
    sampler->source->stop(sampler->source);
    g_array_set_size(task_events__descriptors(sideband__events(sampler->sideband)), 0);
    sampler__drain(sampler);
}

void sampler__pause(struct sampler *sampler, bool paused)
{
    drain_before_waits(sampler);
    sampler->source->pause(sampler->source, paused);
}

static uint64_t lost_events(const struct sampler *sampler)
{
    return sideband__lost(sampler->sideband) + totals(sampler).lost_processes;
}

static void start_over(struct sampler *sampler)
{
    recorder__reset(sampler->recorder);
    g_hash_table_remove_all(sampler->cgroups);
    sampler->samples = sampler->samples_cost_ns = sampler->waits_cost_ns = 0;
    sampler->wait_weights = sampler->wait_squares = 0;
    sampler->at_reset = sampler->at_cut;
    sampler->is_cut = false;
}

void sampler__reset(struct sampler *sampler)
{
    sampler__drain(sampler);
    if (sampler->source->cut_waits)
        sampler->source->cut_waits(sampler->source, false);
    sampler__cut(sampler);
    start_over(sampler);
}

void sampler__cut(struct sampler *sampler)
{
    sampler->at_cut = sampler->source->totals(sampler->source, true);
    sampler->is_cut = true;
}

void sampler__next(struct sampler *sampler)
{
    sampler->earlier_lost_events = lost_events(sampler);
    start_over(sampler);
}

struct stacks *sampler__stacks(const struct sampler *sampler)
{
    return recorder__stacks(sampler->recorder);
}

struct sample_counts sampler__counts(const struct sampler *sampler)
{
    struct sample_counts counts = recorder__counts(sampler->recorder);

    counts.lost = totals(sampler).lost_samples - sampler->at_reset.lost_samples;
    counts.lost_events = lost_events(sampler) - sampler->earlier_lost_events;
    counts.lost_waits = totals(sampler).lost_waits - sampler->at_reset.lost_waits;
    counts.lost_lock_waits = totals(sampler).lost_lock_waits - sampler->at_reset.lost_lock_waits;
    counts.lock_cycle_ns = totals(sampler).lock_cycle_ns;
    counts.user_mode_only = totals(sampler).user_mode_only;
    counts.has_lock_waits = !sampler__bpf_error(sampler);
    counts.has_waits = sampler->options.wait_budget > 0;
    if (sampler->wait_weights > 0)
        counts.wait_weight_ns = sampler->wait_squares / sampler->wait_weights;
    return counts;
}

double sampler__spent_ns(const struct sampler *sampler)
{
    bool interrupts = !sampler__event(sampler) || sampler->options.event.type != PERF_TYPE_SOFTWARE;

    return (interrupts ? sampler->samples * timer__interrupt_ns() : 0) + sampler->samples_cost_ns;
}

double sampler__waits_spent_ns(const struct sampler *sampler)
{
    return sampler->waits_cost_ns;
}

/* The timer keeps its beat, so each period holds one interrupt and one run of the BPF program. */
double sampler__period_ns(const struct sampler *sampler)
{
    double period = sampler->period_ns;
    double cost = sampler->samples ? sampler__spent_ns(sampler) / sampler->samples : 0;

    if (sampler__event(sampler))
        return 0;
    /* Ticks that cost most of a period are skipped, and then the sum means nothing. */
    return period - MIN(cost, period / 2);
}

double sampler__cost(unsigned frequency)
{
    return frequency ? MIN(timer__interrupt_ns() / timer__period_ns(frequency), 1) : 0;
}

const char *sampler__generated_name(struct sampler *sampler, uint64_t number)
{
    return recorder__generated_name(sampler->recorder, number);
}

const char *sampler__kernel_name(struct sampler *sampler, uint64_t address)
{
    return recorder__kernel_name(sampler->recorder, address);
}
