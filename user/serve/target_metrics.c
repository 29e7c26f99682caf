/* A count goes to the series of its kind, so that a sum never hides how far it can be trusted. */
#include "serve/target_metrics.h"

#include "model/measures.h"
#include "model/summary.h"
#include "serve/vocabulary.h"

#define MAX_OPERATIONS 100
#define MAX_ACTORS 100
#define MAX_HANDLERS 500
#define MAX_EDGES 500

#define KIND "kind"
/* From 512 ns to 17 s. Each is also the bound of a bucket in struct latency. */
#define DURATION_BOUNDS .first_bound = (2 << LATENCY_FIRST_BIT) / 1e9, .bounds = 26

static const struct family operations = {"aeprof_operations_total",
                                         "Completed operations; for a batch, its messages.",
                                         .labels = {"operation", KIND}};
static const struct family misses = {"aeprof_operation_misses_total",
                                     "Sends to a full queue and polls of an empty one.",
                                     .labels = {"operation", KIND}};
static const struct family cycles = {"aeprof_operation_cycles_total",
                                     "Estimated TSC ticks on a CPU, callees included.",
                                     .labels = {"operation"}};
static const struct family uncounted = {
    "aeprof_operation_uncounted_seconds_total",
    "Measured time in which the count was withheld or only a lower bound.",
    .labels = {"operation"}};
static const struct family durations = {"aeprof_operation_duration_seconds",
                                        "Wall time of the calls that probes timed.",
                                        FAMILY_HISTOGRAM, .labels = {"operation"}, DURATION_BOUNDS};
static const struct family missing = {"aeprof_operation_missing",
                                      "1 for an operation that no binary was found to have.",
                                      FAMILY_GAUGE, .labels = {"operation"}};
static const struct family core_operations = {"aeprof_core_operations_total",
                                              "Completed operations on one CPU.",
                                              .labels = {"operation", "core", KIND}};
static const struct family core_cycles = {"aeprof_core_operation_cycles_total",
                                          "Estimated TSC ticks on one CPU.",
                                          .labels = {"operation", "core"}};
static const struct family messages = {"aeprof_messages_total", "Messages sent, each once.",
                                       .labels = {KIND}};
static const struct family uncounted_messages = {
    "aeprof_messages_uncounted_seconds_total",
    "Measured time in which the messages were withheld or only a lower bound.",
    .type = FAMILY_COUNTER};
static const struct family steps = {"aeprof_actor_steps_total", "Steps of an actor type.",
                                    .labels = {"actor", KIND}};
static const struct family step_cycles = {"aeprof_actor_cycles_total",
                                          "Estimated TSC ticks in an actor type's steps.",
                                          .labels = {"actor"}};
static const struct family panics = {"aeprof_actor_panics_total", "Panics in an actor type.",
                                     .labels = {"actor", KIND}};
static const struct family asks = {"aeprof_actor_asks_total", "Asks made of an actor type.",
                                   .labels = {"actor", KIND}};
static const struct family timeouts = {"aeprof_actor_ask_timeouts_total",
                                       "Asks that got no reply in their time.",
                                       .labels = {"actor", KIND}};
static const struct family ask_durations = {"aeprof_actor_ask_duration_seconds",
                                            "Wall time of the asks that probes timed.",
                                            FAMILY_HISTOGRAM, .labels = {"actor"}, DURATION_BOUNDS};
static const struct family handler_steps = {"aeprof_handler_steps_total",
                                            "Steps that handled one kind of message.",
                                            .labels = {"handler", KIND}};
static const struct family handler_cycles = {
    "aeprof_handler_cycles_total", "Estimated TSC ticks in a handler.", .labels = {"handler"}};
static const struct family edges = {"aeprof_actor_messages_total",
                                    "Messages from one actor type or thread to another.",
                                    .labels = {"from", "to", KIND}};

static const char *const kinds[FIGURE_ABSENT] = {
    [FIGURE_EXACT] = "exact", [FIGURE_ESTIMATE] = "estimate", [FIGURE_LOWER_BOUND] = "lower_bound"};

struct target_metrics {
    struct registry *registry;
    struct vocabulary *operations, *actors, *handlers, *edges;
};

struct target_metrics *target_metrics__new(struct registry *registry)
{
    struct target_metrics *metrics = g_new(struct target_metrics, 1);

    *metrics = (struct target_metrics){registry, vocabulary__new(MAX_OPERATIONS),
                                       vocabulary__new(MAX_ACTORS), vocabulary__new(MAX_HANDLERS),
                                       vocabulary__new(MAX_EDGES)};
    return metrics;
}

void target_metrics__free(struct target_metrics *metrics)
{
    if (!metrics)
        return;
    vocabulary__free(metrics->operations);
    vocabulary__free(metrics->actors);
    vocabulary__free(metrics->handlers);
    vocabulary__free(metrics->edges);
    g_free(metrics);
}

/* A counter that stood still while its figure was withheld would read as a rate of 0. */
static void add_amount(struct target_metrics *metrics, const struct family *family,
                       struct labels labels, struct figure amount)
{
    if (amount.kind == FIGURE_ABSENT)
        registry__hide(metrics->registry, family, labels);
    else
        registry__add(metrics->registry, family, labels, MAX(amount.value, 0));
}

/* The kind is the label after `labels`. All start at 0: rate() misses a series' first value. */
static void add_count(struct target_metrics *metrics, const struct family *family,
                      struct labels labels, struct figure count)
{
    unsigned last = 0;

    while (labels.values[last])
        last++;
    for (enum figure_kind kind = 0; kind < FIGURE_ABSENT; kind++) {
        labels.values[last] = kinds[kind];
        add_amount(metrics, family, labels,
                   count.kind == kind || count.kind == FIGURE_ABSENT ? count : figure__exact(0));
    }
}

/* A machine may have hundreds of CPUs, so only the series that have grown are there. */
static void add_core(struct target_metrics *metrics, const char *name, unsigned core,
                     const struct measures *measures)
{
    g_autofree char *number = g_strdup_printf("%u", core);

    if (measures->count.kind == FIGURE_ABSENT)
        add_count(metrics, &core_operations, LABELS(name, number), measures->count);
    else if (measures->count.value > 0)
        add_amount(metrics, &core_operations, LABELS(name, number, kinds[measures->count.kind]),
                   measures->count);
    if (measures->cycles.kind == FIGURE_ABSENT || measures->cycles.value > 0)
        add_amount(metrics, &core_cycles, LABELS(name, number), measures->cycles);
}

/* Where the mean is withheld, the middles of the buckets give the sum. */
static void add_durations(struct target_metrics *metrics, const struct family *family,
                          const char *name, const uint64_t buckets[LATENCY_BUCKETS],
                          struct figure mean)
{
    for (unsigned i = 0; i < LATENCY_BUCKETS; i++) {
        double middle_ns = (latency__bucket_start(i) + latency__bucket_start(i + 1)) / 2;
        double calls = (double)buckets[i];

        if (!buckets[i])
            continue;
        registry__observe(metrics->registry, family, LABELS(name), middle_ns / 1e9, calls);
        registry__add(metrics->registry, family, LABELS(name),
                      calls * (figure__known(mean) ? MAX(mean.value, 0) : middle_ns) / 1e9);
    }
}

static void add_operation(struct target_metrics *metrics, const struct profile *slice,
                          const struct operation_profile *operation)
{
    const char *name = vocabulary__word(metrics->operations, operation->name);

    registry__hide(metrics->registry, &missing, LABELS(name));
    add_count(metrics, &operations, LABELS(name), operation->total.count);
    if (operation->can_miss)
        add_count(metrics, &misses, LABELS(name), operation->total.misses);
    add_amount(metrics, &cycles, LABELS(name), operation->total.cycles);
    registry__add(metrics->registry, &uncounted, LABELS(name),
                  figure__known(operation->total.count) ? 0 : slice->seconds);
    add_durations(metrics, &durations, name, operation->latency.buckets, operation->latency.mean);
    for (unsigned core = 0; core < slice->core_count; core++)
        add_core(metrics, name, core, &operation->cores[core]);
}

static void add_actor(struct target_metrics *metrics, const struct actor_profile *actor)
{
    const char *name = vocabulary__word(metrics->actors, actor->name);

    add_count(metrics, &steps, LABELS(name), actor->steps);
    add_amount(metrics, &step_cycles, LABELS(name), actor->cycles);
    add_count(metrics, &panics, LABELS(name), actor->panics);
    add_count(metrics, &asks, LABELS(name), actor->asks.count);
    add_count(metrics, &timeouts, LABELS(name), actor->asks.timeouts);
    add_durations(metrics, &ask_durations, name, actor->asks.buckets, actor->asks.mean);
    for (unsigned i = 0; i < actor->handlers->len; i++) {
        const struct handler_profile *handler =
            &g_array_index(actor->handlers, struct handler_profile, i);

        name = vocabulary__word(metrics->handlers, handler->name);
        add_count(metrics, &handler_steps, LABELS(name), handler->steps);
        add_amount(metrics, &handler_cycles, LABELS(name), handler->cycles);
    }
}

/* Threads may have ever new names, which would crowd out the types. */
static void add_edge(struct target_metrics *metrics, const struct traffic_edge *edge)
{
    const char *from =
        edge->from_thread ? "[thread]" : vocabulary__word(metrics->actors, edge->from);
    const char *to = vocabulary__word(metrics->actors, edge->to);
    g_autofree char *pair = g_strjoin(">", from, to, NULL);

    if (g_str_equal(vocabulary__word(metrics->edges, pair), VOCABULARY_OTHER))
        from = to = VOCABULARY_OTHER;
    add_count(metrics, &edges, LABELS(from, to), edge->messages);
}

void target_metrics__add(struct target_metrics *metrics, const struct profile *slice)
{
    struct summary summary = summary__of(slice);

    for (unsigned i = 0; i < slice->missing->len; i++) {
        const char *name = g_array_index(slice->missing, struct missing, i).name;

        registry__set(metrics->registry, &missing,
                      LABELS(vocabulary__word(metrics->operations, name)), 1);
    }
    for (unsigned i = 0; i < slice->operations->len; i++) {
        const struct operation_profile *operation = slice->operations->pdata[i];

        if (operation->role != ROLE_ANY_SEND)
            add_operation(metrics, slice, operation);
    }
    add_count(metrics, &messages, LABELS(NULL), summary.messages);
    registry__add(metrics->registry, &uncounted_messages, LABELS(NULL),
                  summary.has_sends && !figure__known(summary.messages) ? slice->seconds : 0);
    for (unsigned i = 0; i < slice->actors->len; i++)
        add_actor(metrics, &g_array_index(slice->actors, struct actor_profile, i));
    for (unsigned i = 0; slice->traffic && i < slice->traffic->edges->len; i++)
        add_edge(metrics, &g_array_index(slice->traffic->edges, struct traffic_edge, i));
}
