/* The metrics about the measuring: what it covered, cost and lost. */
#include "serve/metrics.h"

#include <time.h>
#include <unistd.h>

#include "base/system.h"
#include "serve/target_metrics.h"

static const struct family measured = {"aeprof_measured_seconds_total",
                                       "Wall time in which the agent was not paused.",
                                       .type = FAMILY_COUNTER};
static const struct family target_cpu = {"aeprof_target_cpu_seconds_total",
                                         "The target's CPU time, from the samples.",
                                         .type = FAMILY_COUNTER};
static const struct family processes_now = {
    "aeprof_target_processes", "Processes that are being measured.", .type = FAMILY_GAUGE};
static const struct family paused_now = {"aeprof_paused", "1 while the agent is paused.",
                                         .type = FAMILY_GAUGE};
static const struct family tsc = {"aeprof_tsc_hertz", "Cycles in a second.", .type = FAMILY_GAUGE};
static const struct family overhead = {"aeprof_overhead_seconds_total",
                                       "Estimated time that measuring took from the target.",
                                       .labels = {"source"}};
static const struct family samples = {"aeprof_samples_total", "Samples, by what became of them.",
                                      .labels = {"fate"}};
static const struct family partial = {
    "aeprof_partial_stacks_total", "Kept samples whose stack is not whole.", .labels = {"cause"}};
static const struct family lost = {
    "aeprof_lost_events_total", "Events dropped because a buffer was full.", .labels = {"event"}};
static const struct family gathering = {"aeprof_gather_duration_seconds",
                                        "Wall time that it took to gather one slice.",
                                        FAMILY_HISTOGRAM, .first_bound = 0.00025, .bounds = 14};
static const struct family answers = {"aeprof_http_requests_total", "Requests that were answered.",
                                      .labels = {"code"}};
static const struct family own_cpu = {"process_cpu_seconds_total", "The agent's own CPU time.",
                                      .type = FAMILY_COUNTER};
static const struct family own_memory = {"process_resident_memory_bytes",
                                         "The agent's resident memory.", .type = FAMILY_GAUGE};
static const struct family own_fds = {"process_open_fds", "The agent's open descriptors.",
                                      .type = FAMILY_GAUGE};
static const struct family own_start = {
    "process_start_time_seconds", "When the agent started, in Unix time.", .type = FAMILY_GAUGE};

struct metrics {
    struct registry *registry;
    struct target_metrics *target;
    double start_unix_seconds;
};

struct metrics *metrics__new(void)
{
    struct metrics *metrics = g_new(struct metrics, 1);

    metrics->registry = registry__new();
    metrics->target = target_metrics__new(metrics->registry);
    metrics->start_unix_seconds = (double)g_get_real_time() / G_USEC_PER_SEC;
    return metrics;
}

void metrics__free(struct metrics *metrics)
{
    if (!metrics)
        return;
    target_metrics__free(metrics->target);
    registry__free(metrics->registry);
    g_free(metrics);
}

static void add_losses(struct registry *registry, const struct sample_counts *counts)
{
    const struct {
        const struct family *family;
        const char *label;
        uint64_t count;
    } rows[] = {
        {&samples, "kept", counts->kept},         {&samples, "lost", counts->lost},
        {&samples, "in_probe", counts->overhead}, {&samples, "in_burst", counts->disturbed},
        {&partial, "cut", counts->cut},           {&partial, "broken", counts->broken},
        {&partial, "folded", counts->folded},     {&lost, "mapping", counts->lost_events},
        {&lost, "wait", counts->lost_waits},      {&lost, "lock_wait", counts->lost_lock_waits},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        registry__add(registry, rows[i].family, LABELS(rows[i].label), (double)rows[i].count);
}

static void add_cost(struct registry *registry, const char *source, struct figure share,
                     double seconds)
{
    if (figure__known(share))
        registry__add(registry, &overhead, LABELS(source), share.value * seconds);
}

void metrics__add_slice(struct metrics *metrics, const struct profile *slice, uint64_t spent_ns)
{
    struct registry *registry = metrics->registry;
    double cpu_seconds = (double)slice->samples.kept * slice->sample_weight_ns / NS_PER_SECOND;
    double spent_seconds = (double)spent_ns / NS_PER_SECOND;

    target_metrics__add(metrics->target, slice);
    registry__add(registry, &measured, LABELS(NULL), slice->seconds);
    if (!slice->event.name)
        registry__add(registry, &target_cpu, LABELS(NULL), cpu_seconds);
    registry__set(registry, &tsc, LABELS(NULL), slice->cycles_per_ns * NS_PER_SECOND);
    add_cost(registry, "sampling", slice->sampling_cost, MAX(cpu_seconds, slice->seconds));
    add_cost(registry, "uprobes", slice->uprobe_cost, MAX(cpu_seconds, slice->seconds));
    add_cost(registry, "hot_counters", slice->hot_counter_cost, MAX(cpu_seconds, slice->seconds));
    add_losses(registry, &slice->samples);
    registry__observe(registry, &gathering, LABELS(NULL), spent_seconds, 1);
    registry__add(registry, &gathering, LABELS(NULL), spent_seconds);
}

void metrics__count_answer(struct metrics *metrics, unsigned status)
{
    g_autofree char *code = g_strdup_printf("%u", status);

    registry__add(metrics->registry, &answers, LABELS(code), 1);
}

void metrics__reset(struct metrics *metrics)
{
    registry__zero(metrics->registry);
}

/* The listing's own descriptor is left out. */
static int count_descriptors(void)
{
    g_autoptr(GDir) listing = g_dir_open("/proc/self/fd", 0, NULL);
    int count = -1;

    while (listing && g_dir_read_name(listing))
        count++;
    return MAX(count, 0);
}

GBytes *metrics__text(struct metrics *metrics, unsigned processes, bool paused)
{
    struct registry *registry = metrics->registry;

    registry__set(registry, &processes_now, LABELS(NULL), processes);
    registry__set(registry, &paused_now, LABELS(NULL), paused);
    registry__set(registry, &own_cpu, LABELS(NULL), (double)clock() / CLOCKS_PER_SEC);
    registry__set(registry, &own_memory, LABELS(NULL),
                  (double)system__status_number(getpid(), "VmRSS") * 1024);
    registry__set(registry, &own_fds, LABELS(NULL), count_descriptors());
    registry__set(registry, &own_start, LABELS(NULL), metrics->start_unix_seconds);
    return registry__text(registry);
}
