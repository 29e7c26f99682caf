/* Merges the samples and the side-band records by time, from GLib's main loop. */
#include "engine/sampler/sampler.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/epoll.h>

#include "base/system.h"
#include "engine/sampler/bpf_source.h"
#include "engine/sampler/recorder.h"
#include "engine/sampler/sideband.h"
#include "engine/sampler/timer.h"

/*
 * Samples are read on a timer of our own. Were we woken by a sample, we would always run just after
 * a tick and be gone by the next, and the thread that we displaced would be charged for our time.
 */
#define READ_INTERVAL_MS 100
/* After a wakeup, further records gather for this long. */
#define QUIET_MS 2
#define SWEEP_INTERVAL_NS NS_PER_SECOND

G_STATIC_ASSERT(SAMPLER_REGISTERS == REGISTER_COUNT);

struct sampler {
    struct bpf_source *source;
    struct sideband *sideband;
    struct recorder *recorder;
    uint64_t period_ns;
    uint64_t samples, samples_cost_ns;
    uint64_t lost_before_reset;

    int wakeups; /* an epoll set of all the buffers */
    guint ticker;
    guint listener; /* waits on `wakeups`, or for the quiet time to end */
    bool draining;
    uint64_t sideband_read_ns, swept_ns;
};

static void rescan_targets(struct sampler *sampler)
{
    g_autoptr(GArray) pids = bpf_source__targets(sampler->source);

    for (unsigned i = 0; i < pids->len; i++)
        recorder__scan(sampler->recorder, g_array_index(pids, pid_t, i), NULL);
}

static void apply_changes(struct sampler *sampler, uint64_t until_ns)
{
    struct change *change;

    if (until_ns > sampler->sideband_read_ns)
        sampler->sideband_read_ns = sideband__read(sampler->sideband);
    while ((change = sideband__next(sampler->sideband, until_ns))) {
        if (change->kind == CHANGE_UNKNOWN)
            rescan_targets(sampler);
        else
            recorder__apply(sampler->recorder, change);
        change__free(change);
    }
}

static void on_record(void *context, const struct sample_record *record)
{
    struct sampler *sampler = context;
    struct sample sample = {
        .time_ns = record->time_ns,
        .pid = record->pid,
        .tid = record->tid,
        .cpu = record->cpu,
        .in_kernel = record->flags & RECORD_IN_KERNEL,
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
    }
    sampler->samples++;
    sampler->samples_cost_ns += record->cost_ns;
    apply_changes(sampler, record->time_ns);
    recorder__add(sampler->recorder, &sample, record->thread_name);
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
    if (bpf_source__read(sampler->source, now)) {
        apply_changes(sampler, now);
        if (now - sampler->swept_ns >= SWEEP_INTERVAL_NS) {
            recorder__sweep(sampler->recorder);
            sampler->swept_ns = now;
        }
    }
    sampler->draining = false;
}

static gboolean on_tick(void *sampler)
{
    sampler__drain(sampler);
    return G_SOURCE_CONTINUE;
}

static gboolean listen_for_records(void *context);

static gboolean on_wakeup(int wakeups, G_GNUC_UNUSED GIOCondition condition, void *context)
{
    struct sampler *sampler = context;
    struct epoll_event ready[64];

    while (epoll_wait(wakeups, ready, G_N_ELEMENTS(ready), 0) == G_N_ELEMENTS(ready))
        continue;
    sampler->listener = g_timeout_add(QUIET_MS, listen_for_records, sampler);
    sampler__drain(sampler);
    return G_SOURCE_REMOVE;
}

static gboolean listen_for_records(void *context)
{
    struct sampler *sampler = context;

    sampler->listener = g_unix_fd_add(sampler->wakeups, G_IO_IN, on_wakeup, sampler);
    return G_SOURCE_REMOVE;
}

static bool open_sources(struct sampler *sampler, struct binary_cache *binaries, GError **error)
{
    const struct bpf_source_options options = {
        .period_ns = sampler->period_ns,
        .wakeups = sampler->wakeups,
        .on_record = on_record,
        .context = sampler,
    };

    if (sampler->wakeups < 0)
        return fail(error, errno, "cannot create an epoll set (%m): raise ulimit -n");
    sampler->source = bpf_source__new(&options, error);
    if (sampler->source)
        sampler->sideband = sideband__new(binaries, sampler->wakeups, error);
    return sampler->sideband;
}

struct sampler *sampler__new(const struct sampler_options *options, GError **error)
{
    struct sampler *sampler;

    if (!timer__check(options->frequency, error))
        return NULL;
    sampler = g_new0(struct sampler, 1);
    sampler->period_ns = timer__period_ns(options->frequency);
    sampler->recorder = recorder__new(options);
    sampler->wakeups = epoll_create1(EPOLL_CLOEXEC);
    if (!open_sources(sampler, options->binaries, error)) {
        sampler__free(sampler);
        return NULL;
    }
    sampler->ticker = g_timeout_add(READ_INTERVAL_MS, on_tick, sampler);
    listen_for_records(sampler);
    return sampler;
}

static void leave_main_loop(struct sampler *sampler)
{
    g_clear_handle_id(&sampler->ticker, g_source_remove);
    g_clear_handle_id(&sampler->listener, g_source_remove);
}

void sampler__free(struct sampler *sampler)
{
    if (!sampler)
        return;
    leave_main_loop(sampler);
    sideband__free(sampler->sideband);
    bpf_source__free(sampler->source);
    recorder__free(sampler->recorder);
    system__close(&sampler->wakeups);
    g_free(sampler);
}

static bool check_process(pid_t pid, GError **error)
{
    long leader = system__status_number(pid, "Tgid");

    if (leader < 0)
        return fail(error, ESRCH, "there is no process %d: check the PID with ps", pid);
    if (leader != pid)
        return fail(error, EINVAL, "%d is a thread, not a process: use its process, %ld", pid,
                    leader);
    return true;
}

/* /proc is read after the events are open, so that no mapping can fall between the two. */
bool sampler__watch(struct sampler *sampler, pid_t pid, bool with_forks, GError **error)
{
    if (!check_process(pid, error) || !sideband__watch(sampler->sideband, pid, error) ||
        !recorder__scan(sampler->recorder, pid, error) ||
        !bpf_source__add(sampler->source, pid, with_forks ? TARGET_WITH_FORKS : TARGET_WATCHED,
                         error))
        return false;
    /* It may have gone during the scan. From here on, the BPF programs guard against PID reuse. */
    if (!check_process(pid, error)) {
        bpf_source__remove(sampler->source, pid);
        return false;
    }
    return true;
}

bool sampler__follow(struct sampler *sampler, pid_t pid, GError **error)
{
    return check_process(pid, error) && sideband__follow(sampler->sideband, pid, error) &&
           bpf_source__add(sampler->source, pid, TARGET_WAITING, error);
}

GArray *sampler__processes(const struct sampler *sampler)
{
    return bpf_source__targets(sampler->source);
}

void sampler__stop(struct sampler *sampler)
{
    leave_main_loop(sampler);
    bpf_source__stop(sampler->source);
    sideband__stop(sampler->sideband);
    sampler__drain(sampler);
}

void sampler__pause(struct sampler *sampler, bool paused)
{
    bpf_source__pause(sampler->source, paused);
}

void sampler__reset(struct sampler *sampler)
{
    sampler__drain(sampler);
    recorder__reset(sampler->recorder);
    sampler->samples = sampler->samples_cost_ns = 0;
    sampler->lost_before_reset = bpf_source__lost_samples(sampler->source);
}

struct stacks *sampler__stacks(const struct sampler *sampler)
{
    return recorder__stacks(sampler->recorder);
}

struct sample_counts sampler__counts(const struct sampler *sampler)
{
    struct sample_counts counts = recorder__counts(sampler->recorder);

    counts.lost = bpf_source__lost_samples(sampler->source) - sampler->lost_before_reset;
    counts.lost_events =
        sideband__lost(sampler->sideband) + bpf_source__lost_processes(sampler->source);
    return counts;
}

double sampler__spent_ns(const struct sampler *sampler)
{
    return sampler->samples * timer__interrupt_ns() + sampler->samples_cost_ns;
}

/* The timer keeps its beat, so each period holds one interrupt and one run of the BPF program. */
double sampler__period_ns(const struct sampler *sampler)
{
    double period = sampler->period_ns;
    double cost = sampler->samples ? sampler__spent_ns(sampler) / sampler->samples : 0;

    /* Ticks that cost most of a period are skipped, and then the sum means nothing. */
    return period - MIN(cost, period / 2);
}

double sampler__cost(unsigned frequency)
{
    return frequency ? MIN(timer__interrupt_ns() / timer__period_ns(frequency), 1) : 0;
}

const char *sampler__kernel_name(struct sampler *sampler, uint64_t address)
{
    return recorder__kernel_name(sampler->recorder, address);
}
