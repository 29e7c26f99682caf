/* Adds slices to one profile, and now and then copies that without what it need not keep. */
#include "model/history.h"

#include "model/combine.h"
#include "model/stack_store.h"

#define HISTORY_BOUNDS ((struct bounds){.stacks = 50000, .frames = 1000000})
#define MAX_NOTES 32
#define ROWS_BETWEEN_MERGES 4096
/* A copy frees the texts that nothing uses any more. */
#define SLICES_BETWEEN_COPIES 1024

struct history {
    struct profile *sum; /* NULL before the first slice */
    struct stack_store *store;
    struct bounds bounds;
    unsigned rows_merged; /* how many process counts the last merge left */
    bool lacks_instances; /* a slice's list of the busiest actors was full */
    unsigned slices;      /* since the last copy */
};

struct history *history__new(void)
{
    struct history *history = g_new0(struct history, 1);

    history->bounds = HISTORY_BOUNDS;
    return history;
}

void history__free(struct history *history)
{
    if (!history)
        return;
    stack_store__free(history->store);
    profile__free(history->sum);
    g_free(history);
}

/* Samples are never thinned, so all get the mean weight. */
static void add_weights(struct profile *sum, const struct profile *slice)
{
    double before = sum->samples.kept;
    double share = before > 0 ? slice->samples.kept / (before + slice->samples.kept) : 1;

    sum->sample_weight_ns += (slice->sample_weight_ns - sum->sample_weight_ns) * share;
    sum->event.weight += (slice->event.weight - sum->event.weight) * share;
}

static void append(struct history *history, const struct profile *slice, size_t severity)
{
    bool fresh = !history->sum;
    struct profile *sum;

    if (fresh) {
        history->sum = profile__new(slice->core_count);
        history->store = stack_store__new(history->sum);
    }
    sum = history->sum;
    sum->target = profile__text(sum, slice->target);
    sum->samples.has_waits |= slice->samples.has_waits;
    sum->samples.folded += stack_store__add(history->store, slice, sum->seconds * 1e9, severity);
    add_weights(sum, slice);
    combiner__row(&(struct combiner){sum, slice, 1, 1}, &profile_shape, sum, slice, fresh);
}

/* Rows that have been given the same key become one. */
static void rebuild(void *context, size_t severity)
{
    struct history *history = context;
    struct profile *old = g_steal_pointer(&history->sum);

    stack_store__free(history->store);
    append(history, old, severity);
    profile__free(old);
    history->slices = 0;
}

static void weigh_threads(struct ranked_thread *threads, const GArray *stacks)
{
    for (unsigned i = 0; i < stacks->len; i++) {
        const struct stack *stack = &g_array_index(stacks, struct stack, i);

        threads[stack->thread].samples += stack->samples;
        threads[stack->thread].waited_ns += stack->waited.ns;
    }
}

static void rename_threads(struct profile *sum)
{
    g_autofree struct ranked_thread *threads = g_new0(struct ranked_thread, sum->threads->len);
    g_autoptr(GList) all = NULL;

    for (unsigned i = 0; i < sum->threads->len; i++) {
        threads[i].thread = g_array_index(sum->threads, struct thread, i);
        all = g_list_prepend(all, &threads[i]);
    }
    weigh_threads(threads, sum->stacks);
    weigh_threads(threads, sum->lock_waits);
    pruning__rank_threads(all);
    for (unsigned i = 0; i < sum->threads->len; i++)
        g_array_index(sum->threads, struct thread, i) = threads[i].thread;
}

/* A process is ranked as its main thread would be, by its counts. */
static void rename_processes(GArray *rows)
{
    g_autoptr(GHashTable) processes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree struct ranked_thread **owners = g_new(struct ranked_thread *, rows->len);
    struct process_count *counts = (struct process_count *)rows->data;
    g_autoptr(GList) all = NULL;

    for (unsigned i = 0; i < rows->len; i++) {
        const char *name = counts[i].process_name ?: "";
        g_autofree char *key = g_strdup_printf("%d/%s", counts[i].pid, name);

        owners[i] = g_hash_table_lookup(processes, key);
        if (!owners[i]) {
            owners[i] = g_new0(struct ranked_thread, 1);
            owners[i]->thread = (struct thread){counts[i].pid, counts[i].pid, name, name, NULL};
            g_hash_table_insert(processes, g_steal_pointer(&key), owners[i]);
        }
        owners[i]->samples += counts[i].count.value;
    }
    all = g_hash_table_get_values(processes);
    pruning__rank_threads(all);
    for (unsigned i = 0; i < rows->len; i++) {
        counts[i].pid = owners[i]->thread.pid;
        counts[i].process_name = owners[i]->thread.process_name;
        if (!counts[i].pid)
            counts[i].from_seconds = 0;
    }
}

static struct stacks_size measure(void *history)
{
    return stack_store__size(((struct history *)history)->store);
}

static void prune(struct history *history)
{
    if (++history->slices >= SLICES_BETWEEN_COPIES ||
        pruning__threads_due(&history->bounds, measure(history)) ||
        history->sum->process_counts->len >= history->rows_merged + ROWS_BETWEEN_MERGES) {
        rename_threads(history->sum);
        rename_processes(history->sum->process_counts);
        rebuild(history, 0);
        history->bounds.threads_merged = history->sum->threads->len;
        history->rows_merged = history->sum->process_counts->len;
    }
    pruning__fold(&history->bounds, &(struct folder){measure, rebuild}, history);
}

/* What the sum says of its last moment, which the next slice says anew. */
static void forget_the_present(struct profile *sum)
{
    g_array_set_size(sum->missing, 0);
    /* There was no actor program yet. */
    if (sum->traffic && sum->traffic->why_none && !sum->operations->len)
        g_clear_pointer(&sum->traffic, traffic__free);
    for (unsigned i = 0; i < sum->actors->len; i++) {
        struct ask_profile *asks = &g_array_index(sum->actors, struct actor_profile, i).asks;

        asks->waiting = 0;
        asks->longest_wait_ns = 0;
    }
}

static void follow_traffic(struct history *history, const struct traffic *latest)
{
    struct traffic *traffic = history->sum->traffic;

    for (unsigned i = 0; i < latest->types->len; i++) {
        const struct traffic_type *type = &g_array_index(latest->types, struct traffic_type, i);

        for (unsigned j = 0; j < traffic->types->len; j++) {
            struct traffic_type *sum = &g_array_index(traffic->types, struct traffic_type, j);

            if (g_str_equal(sum->name, type->name))
                sum->backlog = type->backlog;
        }
    }
    history->lacks_instances |= latest->instances->len >= TRAFFIC_MAX_INSTANCES ||
                                traffic->instances->len > TRAFFIC_MAX_INSTANCES;
    traffic__settle(traffic);
}

void history__add(struct history *history, const struct profile *slice)
{
    struct profile *sum = history->sum;
    unsigned rows = sum ? sum->process_counts->len : 0;
    unsigned atomics = sum ? sum->atomic_counts->len : slice->atomic_counts->len;
    double start = sum ? sum->seconds : 0;

    if (sum)
        forget_the_present(sum);
    append(history, slice, 0);
    sum = history->sum;
    g_array_set_size(sum->atomic_counts, atomics);
    profile__keep_atomics_of(sum, slice);
    for (unsigned i = rows; i < sum->process_counts->len; i++) {
        struct process_count *row = &g_array_index(sum->process_counts, struct process_count, i);

        row->from_seconds += row->from_seconds > 0 ? start : 0;
    }
    if (sum->notes->len > MAX_NOTES)
        g_ptr_array_remove_range(sum->notes, 0, sum->notes->len - MAX_NOTES);
    if (slice->traffic)
        follow_traffic(history, slice->traffic);
    prune(history);
}

static gint by_process(gconstpointer left, gconstpointer right)
{
    const struct process_count *a = left, *b = right;

    return (a->pid > b->pid) - (a->pid < b->pid) ?: g_strcmp0(a->process_name, b->process_name);
}

/* A slice keeps a vague estimate, because it adds up to a good one. */
static void withhold_if_vague(struct figure *count)
{
    if (count->kind == FIGURE_ESTIMATE && count->value > 0 &&
        count->high > (1 + MAX_COUNT_DOUBT) * count->value)
        *count =
            figure__at_least(count->low, "it is too hot to probe all the time, and too few bursts "
                                         "agree on its rate; wait for longer, or use --patch");
}

static void withhold_vague_counts(struct profile *sum)
{
    for (unsigned i = 0; i < sum->operations->len; i++) {
        struct operation_profile *operation = sum->operations->pdata[i];

        for (unsigned core = 0; core <= sum->core_count; core++) {
            struct measures *m = operation_profile__at(operation, core, sum->core_count);

            withhold_if_vague(&m->count);
            withhold_if_vague(&m->misses);
        }
    }
}

static void mark_instances(struct traffic *traffic)
{
    struct figure unlisted = figure__at_least(0, "it was not always among the busiest actors");

    for (unsigned i = 0; i < traffic->instances->len; i++) {
        struct figure *messages =
            &g_array_index(traffic->instances, struct traffic_instance, i).messages;

        *messages = figure__add(*messages, unlisted);
    }
}

struct profile *history__profile(const struct history *history)
{
    struct history copy = {0};

    if (!history->sum)
        return NULL;
    append(&copy, history->sum, 0);
    stack_store__free(copy.store);
    g_array_sort(copy.sum->process_counts, by_process);
    actors__sort(copy.sum->actors);
    withhold_vague_counts(copy.sum);
    if (copy.sum->traffic && history->lacks_instances)
        mark_instances(copy.sum->traffic);
    if (copy.sum->traffic)
        traffic__settle(copy.sum->traffic);
    return copy.sum;
}
