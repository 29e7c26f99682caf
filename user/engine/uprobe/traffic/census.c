/* Keeps the census's processes and streams, and feeds them from the BPF ring. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/system.h"
#include "engine/uprobe/traffic/points.h"
#include "engine/uprobe/traffic/state.h"

/* The ring holds several times what --exact can report in this time. */
#define DRAIN_MS 20

static guint edge__hash(const void *key)
{
    const struct edge *edge = key;

    return g_direct_hash(edge->from) * 31 + g_direct_hash(edge->to);
}

static gboolean edge__equal(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return a->from == b->from && a->to == b->to && a->from_thread == b->from_thread;
}

static void stream__free(void *data)
{
    struct stream *stream = data;

    g_hash_table_unref(stream->edges);
    g_hash_table_unref(stream->churns);
    busiest__free(stream->busiest);
    g_free(stream);
}

struct census *census__new(bool attached)
{
    struct census *census = g_new(struct census, 1);

    *census = (struct census){
        .relative = attached,
        .start_ns = system__now_ns(),
        .societies = g_ptr_array_new_with_free_func((GDestroyNotify)society__free),
        .streams = g_ptr_array_new_with_free_func(stream__free),
        .living = g_hash_table_new(NULL, NULL),
        .by_group = g_hash_table_new(NULL, NULL),
        .piles = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .unsure_takes = g_hash_table_new(NULL, NULL),
    };
    return census;
}

void census__free(struct census *census)
{
    if (!census)
        return;
    g_clear_handle_id(&census->timer, g_source_remove);
    ring_buffer__free(census->events);
    g_ptr_array_unref(census->societies);
    g_ptr_array_unref(census->streams);
    g_hash_table_unref(census->living);
    g_hash_table_unref(census->by_group);
    g_hash_table_unref(census->piles);
    g_hash_table_unref(census->unsure_takes);
    g_free(census);
}

struct pile *census__pile(struct census *census, const char *type)
{
    struct pile *pile = g_hash_table_lookup(census->piles, type);

    if (!pile) {
        pile = g_new0(struct pile, 1);
        g_hash_table_insert(census->piles, (void *)type, pile);
    }
    return pile;
}

static int on_event(void *context, void *data, G_GNUC_UNUSED size_t size)
{
    const struct census *census = context;
    const struct traffic_event *event = data;
    struct stream *stream = g_hash_table_lookup(census->by_group, GUINT_TO_POINTER(event->group));

    if (stream)
        stream__book(stream, event);
    return 0;
}

static gboolean drain(void *data)
{
    const struct census *census = data;

    if (census->events)
        ring_buffer__consume(census->events);
    return G_SOURCE_CONTINUE;
}

void census__choose(struct census *census, const struct probe_request *request, int memory,
                    GArray *choices)
{
    struct society *society = g_hash_table_lookup(census->living, GINT_TO_POINTER(request->pid));
    unsigned start = choices->len;
    const char *hidden = traffic_points__choose(request, memory, choices, census->unsure_takes);

    if (!hidden && choices->len == start)
        return;
    if (!society) {
        society = society__new(request->pid);
        g_ptr_array_add(census->societies, society);
        g_hash_table_insert(census->living, GINT_TO_POINTER(request->pid), society);
    }
    g_array_append_val(society->requests, *request);
    g_hash_table_remove_all(society->places);
    society->hidden = society->hidden ?: hidden;
    for (unsigned i = start; i < choices->len; i++)
        society->has_sends |= g_array_index(choices, struct choice, i).probe.traffic & TRAFFIC_SEND;
}

static void list_steps(const struct census *census, const struct probe_request *request, bool in)
{
    const GArray *types = request->plan->actor_types;

    for (unsigned i = 0; census->programs && i < types->len; i++) {
        struct traffic_step step = {request->pid, g_array_index(types, struct actor_type, i).step +
                                                      request->bias};

        if (in)
            bpf_map_update_elem(census->programs->step_functions, &step, &i, BPF_ANY);
        else
            bpf_map_delete_elem(census->programs->step_functions, &step);
    }
}

struct stream *census__follow(struct census *census, struct programs *programs,
                              const struct probe_request *request, unsigned group)
{
    struct stream *stream = g_new(struct stream, 1);

    if (!census->programs) {
        census->programs = programs;
        census->start_ns = system__now_ns();
        census->events = ring_buffer__new(programs->traffic_events, on_event, census, NULL);
        census->timer = g_timeout_add(DRAIN_MS, drain, census);
    }
    if (!census->events)
        census__refuse(census, "there was no memory for the buffer of its events");
    *stream = (struct stream){
        .census = census,
        .society = g_hash_table_lookup(census->living, GINT_TO_POINTER(request->pid)),
        .group = group,
        .late = request->late,
        .edges = g_hash_table_new_full(edge__hash, edge__equal, g_free, NULL),
        .churns = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .busiest = busiest__new(),
    };
    programs->traffic_groups[group] = (struct traffic_group){.pid = request->pid};
    list_steps(census, request, true);
    g_ptr_array_add(census->streams, stream);
    g_hash_table_insert(census->by_group, GUINT_TO_POINTER(group), stream);
    return stream;
}

void census__refuse(struct census *census, const char *why)
{
    census->refusal = g_intern_string(why);
}

static gboolean end_if_of(G_GNUC_UNUSED void *group, void *value, void *society)
{
    struct stream *stream = value;

    if (stream->society == society)
        busiest__keep(stream->busiest, TRAFFIC_MAX_INSTANCES);
    return stream->society == society;
}

void census__forget(struct census *census, pid_t pid)
{
    struct society *society = g_hash_table_lookup(census->living, GINT_TO_POINTER(pid));

    if (!society)
        return;
    drain(census);
    g_hash_table_remove(census->living, GINT_TO_POINTER(pid));
    g_hash_table_foreach_remove(census->by_group, end_if_of, society);
    for (unsigned i = 0; i < society->requests->len; i++)
        list_steps(census, &g_array_index(society->requests, struct probe_request, i), false);
    society__empty(society, census);
}

void census__pause(struct census *census, bool paused)
{
    census->paused = paused;
    census->interrupted |= paused;
}

void census__reset(struct census *census)
{
    drain(census);
    for (unsigned i = 0; i < census->societies->len; i++)
        society__empty(census->societies->pdata[i], census);
    for (unsigned i = 0; i < census->streams->len; i++) {
        struct stream *stream = census->streams->pdata[i];

        g_hash_table_remove_all(stream->edges);
        g_hash_table_remove_all(stream->churns);
        busiest__free(stream->busiest);
        stream->busiest = busiest__new();
        stream->coverage = (struct coverage){0};
        stream->busiest_cost_ns = 0;
        stream->late = false;
        census->programs->traffic_groups[stream->group].lost = 0;
    }
    g_hash_table_remove_all(census->piles);
    census->start_ns = system__now_ns();
    census->relative = true;
    census->interrupted = false;
}

static bool lives(const struct census *census, const struct society *society)
{
    return g_hash_table_lookup(census->living, GINT_TO_POINTER(society->pid)) == society;
}

/* Whether the piles still hold just the messages that wait. */
static bool piles_are_true(const struct census *census)
{
    g_autoptr(GList) piles = g_hash_table_get_values(census->piles);

    for (const GList *pile = piles; pile; pile = pile->next)
        if (((const struct pile *)pile->data)->overflowed ||
            (((const struct pile *)pile->data)->unmatched && !census->relative))
            return false;
    for (unsigned i = 0; i < census->streams->len; i++) {
        const struct stream *stream = census->streams->pdata[i];

        if (!coverage__is_whole(&stream->coverage) || !lives(census, stream->society))
            return false;
    }
    return !census->interrupted;
}

static gboolean next_instance(void *instance, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *unused)
{
    ((struct instance *)instance)->doubt = 0;
    return flux__next(&((struct instance *)instance)->flux);
}

/* Edges stay, because waiting messages point to them. */
static void stream__next(struct stream *stream)
{
    struct coverage *coverage = &stream->coverage;
    GHashTableIter iterator;
    void *item;

    g_hash_table_iter_init(&iterator, stream->edges);
    while (g_hash_table_iter_next(&iterator, &item, NULL)) {
        struct edge *edge = item;

        flux__next(&edge->flux);
        edge->taken = edge->crossed = 0;
    }
    g_hash_table_iter_init(&iterator, stream->churns);
    while (g_hash_table_iter_next(&iterator, NULL, &item)) {
        struct churn *churn = item;

        flux__next(&churn->in);
        flux__next(&churn->out);
        flux__next(&churn->taken);
    }
    g_hash_table_foreach_remove(stream->busiest->instances, next_instance, NULL);
    stream->busiest->doubt = 0;
    flux__next(&coverage->all);
    *coverage = (struct coverage){.all = coverage->all};
    stream->busiest_cost_ns = 0;
    stream->late = false;
    stream->census->programs->traffic_groups[stream->group].lost = 0;
}

void census__next(struct census *census)
{
    bool goes_on = piles_are_true(census);
    g_autoptr(GList) piles = g_hash_table_get_values(census->piles);

    for (const GList *pile = piles; pile; pile = pile->next)
        pile__next(pile->data);
    for (unsigned i = census->streams->len; i-- > 0;) {
        if (lives(census, ((struct stream *)census->streams->pdata[i])->society))
            stream__next(census->streams->pdata[i]);
        else
            g_ptr_array_remove_index(census->streams, i);
    }
    for (unsigned i = census->societies->len; i-- > 0;) {
        struct society *society = census->societies->pdata[i];

        census->had_sends |= society->has_sends;
        society__next(society);
        if (!goes_on)
            society__drop_queues(society, census);
        if (!lives(census, society))
            g_ptr_array_remove_index(census->societies, i);
    }
    if (!goes_on)
        g_hash_table_remove_all(census->piles);
    census->relative |= !goes_on;
    census->interrupted = census->paused;
    census->start_ns = census->stop_ns ?: system__now_ns();
    if (census->events)
        census->refusal = NULL;
}

void census__stop(struct census *census)
{
    census->stop_ns = census->stop_ns ?: system__now_ns();
}

void stream__end_burst(struct stream *stream, const struct burst *burst)
{
    GHashTableIter iterator;
    void *item;

    drain(stream->census);
    g_hash_table_iter_init(&iterator, stream->edges);
    while (g_hash_table_iter_next(&iterator, &item, NULL))
        flux__end_burst(&((struct edge *)item)->flux, &stream->coverage, burst);
    g_hash_table_iter_init(&iterator, stream->busiest->instances);
    while (g_hash_table_iter_next(&iterator, &item, NULL))
        flux__end_burst(&((struct instance *)item)->flux, &stream->coverage, burst);
    g_hash_table_iter_init(&iterator, stream->churns);
    while (g_hash_table_iter_next(&iterator, NULL, &item)) {
        struct churn *churn = item;

        flux__end_burst(&churn->in, &stream->coverage, burst);
        flux__end_burst(&churn->out, &stream->coverage, burst);
        flux__end_burst(&churn->taken, &stream->coverage, burst);
    }
    coverage__end_burst(&stream->coverage, burst);
    /* What is left waiting would be paired with the steps of the next burst. */
    society__drop_queues(stream->society, stream->census);
}

void stream__settle(struct stream *stream, const struct unseen *unseen, const char *incomplete)
{
    struct unseen *own = &stream->coverage.unseen;

    drain(stream->census);
    *own = *unseen;
    own->blind = own->blind ?: incomplete;
    if (own->missed)
        own->missed = "a spike of traffic was too hot to follow; raise --budget";
    if (stream->late)
        own->missed = "its code ran before aeprof could follow it";
    if (stream->census->programs->traffic_groups[stream->group].lost)
        own->missed = "some sends or steps were lost: a buffer was full, or they nested too deeply";
}
