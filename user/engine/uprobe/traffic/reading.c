/* Turns the census into the model's figures, and withholds those that it cannot stand by. */
#include <math.h>

#include "base/system.h"
#include "engine/uprobe/traffic/state.h"

/* Where probes take more of a thread's time, as under --exact, they make its queues. */
#define MAX_PROBE_LOAD 0.1

#define NEEDS_ALL                                                                                  \
    "it needs every message, and the traffic was too hot to follow all the time; raise --budget"
#define UNSEEN_SENDS "its steps took messages that no send function had sent"

struct type_sum {
    struct traffic_type out;
    struct figure taken;
    const char *gap; /* why not all of its messages were seen, or NULL */
};

struct edge_sum {
    struct traffic_edge out;
    uint64_t taken, crossed;
    bool sampled;
};

struct reader {
    struct census *census;
    struct traffic *traffic;
    uint64_t end_ns;
    GHashTable *types; /* name -> struct type_sum */
    GHashTable *edges; /* a text that tells them apart -> struct edge_sum */
    GHashTable *gaps;  /* struct society -> why not all of its messages were seen */
    struct figure all; /* the messages of all streams */
    unsigned senders;  /* the streams that have any */
};

static struct type_sum *type_named(struct reader *reader, const char *name)
{
    struct type_sum *type = g_hash_table_lookup(reader->types, name);

    if (!type) {
        type = g_new0(struct type_sum, 1);
        type->out.name = name;
        g_hash_table_insert(reader->types, (void *)name, type);
    }
    return type;
}

static void survey_stream(struct reader *reader, const struct stream *stream)
{
    const struct coverage *coverage = &stream->coverage;
    const char *gap = coverage->unseen.blind ?: coverage->unseen.missed;

    if (coverage->unseen.time_ns > 0)
        gap = NEEDS_ALL;
    if (!gap && stream->busiest_cost_ns > MAX_PROBE_LOAD * reader->end_ns)
        gap = "the probes slowed the program enough to change its queues; leave out --exact, or "
              "lower --budget";
    if (gap)
        g_hash_table_insert(reader->gaps, stream->society, (void *)gap);
    reader->traffic->sampled |= coverage->unseen.time_ns > 0;
    reader->traffic->followed += flux__seen(&coverage->all);
    reader->senders += flux__seen(&coverage->all) > 0;
    if (flux__seen(&coverage->all))
        reader->all = figure__add(reader->all, flux__count(&coverage->all, coverage));
}

/* A share of one stream's messages, as a share of all. */
static struct figure share_of(const struct reader *reader, const struct stream *stream,
                              const struct flux *flux)
{
    if (reader->senders == 1)
        return flux__share(flux, &stream->coverage);
    return figure__divide(flux__count(flux, &stream->coverage), reader->all);
}

static void add_edge(struct reader *reader, const struct stream *stream, const struct edge *edge)
{
    bool has_gap = g_hash_table_contains(reader->gaps, stream->society);
    bool unknown =
        edge->doubtful && (has_gap || reader->census->relative || reader->census->interrupted);
    struct traffic_edge out = {
        .from = unknown ? g_intern_static_string(UNKNOWN_ACTOR) : edge->from,
        .to = edge->to,
        .from_thread = edge->from_thread && !unknown,
    };
    char *key = g_strdup_printf("%p %p %d", (void *)out.from, (void *)out.to, out.from_thread);
    struct edge_sum *sum = g_hash_table_lookup(reader->edges, key);

    if (!sum) {
        sum = g_new0(struct edge_sum, 1);
        sum->out = out;
        g_hash_table_insert(reader->edges, g_steal_pointer(&key), sum);
    }
    g_free(key);
    sum->out.messages = figure__add(sum->out.messages, flux__count(&edge->flux, &stream->coverage));
    sum->out.share = figure__add(sum->out.share, share_of(reader, stream, &edge->flux));
    sum->taken += edge->taken;
    sum->crossed += edge->crossed;
    sum->sampled |= has_gap;
}

static void add_instances(struct reader *reader, const struct stream *stream)
{
    g_autoptr(GPtrArray) list = busiest__list(stream->busiest);

    for (unsigned i = 0; i < MIN(list->len, TRAFFIC_MAX_INSTANCES); i++) {
        const struct instance *instance = list->pdata[i];
        struct traffic_instance out = {
            instance->type,
            stream->society->pid,
            instance->address,
            flux__count(&instance->flux, &stream->coverage),
            share_of(reader, stream, &instance->flux),
        };

        /* Left out, it would make a quieter one look the busiest. */
        if (!figure__known(out.messages) && !figure__known(out.share))
            out.messages = figure__at_least(flux__seen(&instance->flux),
                                            "only a part of its messages could be followed");
        /* With as much doubt as count, it is only the latest of many quiet ones. */
        if (instance->doubt >= flux__seen(&instance->flux))
            continue;
        if (instance->doubt) {
            const char *why = "there were too many actors to count each from the start";

            out.messages = figure__add(out.messages, figure__at_least(0, why));
            out.share = figure__add(out.share, figure__absent(why));
        }
        g_array_append_val(reader->traffic->instances, out);
    }
}

/* Every type of the process gets a row, also one that had no message. */
static void add_types(struct reader *reader, const struct stream *stream)
{
    const struct coverage *coverage = &stream->coverage;
    const struct churn none = {coverage->none, coverage->none, coverage->none};
    g_autoptr(GList) names = NULL;
    g_autoptr(GHashTable) own = g_hash_table_new(NULL, NULL);
    const char *unknown = g_intern_static_string(UNKNOWN_ACTOR);

    for (unsigned i = 0; i < stream->society->requests->len; i++) {
        const GArray *types =
            g_array_index(stream->society->requests, struct probe_request, i).plan->actor_types;

        for (unsigned t = 0; t < types->len; t++)
            g_hash_table_add(
                own, (void *)g_intern_string(g_array_index(types, struct actor_type, t).name));
    }
    if (g_hash_table_contains(stream->churns, unknown))
        g_hash_table_add(own, (void *)unknown);
    names = g_hash_table_get_keys(own);
    for (const GList *name = names; name; name = name->next) {
        const struct churn *churn = g_hash_table_lookup(stream->churns, name->data) ?: &none;
        struct type_sum *type = type_named(reader, name->data);

        type->out.in = figure__add(type->out.in, flux__count(&churn->in, coverage));
        type->out.out = figure__add(type->out.out, flux__count(&churn->out, coverage));
        type->taken = figure__add(type->taken, flux__count(&churn->taken, coverage));
        type->gap = type->gap ?: g_hash_table_lookup(reader->gaps, stream->society);
    }
}

static void add_stream(struct reader *reader, const struct stream *stream)
{
    g_autoptr(GList) edges = g_hash_table_get_keys(stream->edges);

    for (const GList *edge = edges; edge; edge = edge->next)
        if (flux__seen(&((const struct edge *)edge->data)->flux))
            add_edge(reader, stream, edge->data);
    add_instances(reader, stream);
    add_types(reader, stream);
}

/* Bursts can still show that more comes in than is handled. It is the mean of the whole run. */
static struct figure sampled_growth(const struct type_sum *type, uint64_t end_ns, const char *why)
{
    struct figure in = type->out.in, taken = type->taken;
    double growth = in.value - taken.value;
    double low = growth - hypot(in.value - in.low, taken.high - taken.value);
    double high = growth + hypot(in.high - in.value, taken.value - taken.low);

    if (in.kind != FIGURE_ESTIMATE || taken.kind != FIGURE_ESTIMATE || low <= 0)
        return figure__absent(why);
    return figure__scale(figure__estimate(growth, low, high), (double)NS_PER_SECOND / end_ns);
}

/* A step that takes an older message is paired with a later send, which shortens its wait. */
static void allow_for_older_messages(struct figure *wait)
{
    const char *why = "messages may have been waiting before aeprof attached";

    *wait = figure__known(*wait) ? figure__at_least(wait->low, why)
                                 : figure__absent("no long wait was seen, but messages may have "
                                                  "been waiting before aeprof attached");
}

static void finish_type(struct reader *reader, struct type_sum *type)
{
    struct census *census = reader->census;
    struct traffic_type *out = &type->out;
    const struct pile *pile = census__pile(census, out->name);
    bool unsure = g_hash_table_contains(census->unsure_takes, out->name);
    const char *why = census->interrupted ? "the run was paused" : type->gap;

    if (unsure)
        why = "its step's code does not show whether it has found a message";
    if (!why && pile->unmatched && !census->relative)
        why = UNSEEN_SENDS;
    if (why) {
        out->backlog = out->peak = figure__absent(why);
        out->growth = unsure ? out->peak : sampled_growth(type, reader->end_ns, why);
    } else {
        pile__read_backlog(pile, reader->end_ns, out);
    }
    if (!why && pile->overflowed)
        why = "too many messages were waiting to time each one";
    if (why) {
        out->wait_p50 = out->wait_p95 = out->wait_p99 = figure__absent(why);
    } else {
        pile__read_waits(pile, census->programs->settings->trap_ns[0], out);
        if (census->relative && out->waits) {
            allow_for_older_messages(&out->wait_p50);
            allow_for_older_messages(&out->wait_p95);
            allow_for_older_messages(&out->wait_p99);
        }
    }
    g_array_append_val(reader->traffic->types, *out);
}

static void finish_edge(struct reader *reader, struct edge_sum *edge)
{
    if (!edge->taken)
        edge->out.cross_core = figure__absent("none of its messages was seen being handled");
    else if (edge->sampled)
        edge->out.cross_core = figure__share(edge->crossed, edge->taken);
    else
        edge->out.cross_core = figure__exact((double)edge->crossed / edge->taken);
    g_array_append_val(reader->traffic->edges, edge->out);
}

static int descending(struct figure a, struct figure b)
{
    return (a.value < b.value) - (a.value > b.value);
}

static int by_messages_in(const void *left, const void *right)
{
    const struct traffic_type *a = left, *b = right;

    return descending(a->in, b->in) ?: strcmp(a->name, b->name);
}

static int busiest_edge_first(const void *left, const void *right)
{
    const struct traffic_edge *a = left, *b = right;

    return descending(a->messages, b->messages) ?: strcmp(a->from, b->from) ?: strcmp(a->to, b->to);
}

static int busiest_instance_first(const void *left, const void *right)
{
    const struct traffic_instance *a = left, *b = right;

    return descending(a->messages, b->messages) ?: strcmp(a->type, b->type);
}

static void finish(struct reader *reader)
{
    struct traffic *traffic = reader->traffic;
    g_autoptr(GList) types = g_hash_table_get_values(reader->types);
    g_autoptr(GList) edges = g_hash_table_get_values(reader->edges);

    for (const GList *type = types; type; type = type->next)
        finish_type(reader, type->data);
    for (const GList *edge = edges; edge; edge = edge->next)
        finish_edge(reader, edge->data);
    g_array_sort(traffic->types, by_messages_in);
    g_array_sort(traffic->edges, busiest_edge_first);
    g_array_sort(traffic->instances, busiest_instance_first);
    g_array_set_size(traffic->instances, MIN(traffic->instances->len, TRAFFIC_MAX_INSTANCES));
}

/* A graph with parts missing would mislead, so one hidden part withholds all of it. */
static const char *why_none(const struct census *census)
{
    bool has_sends = census->had_sends;

    for (unsigned i = 0; i < census->societies->len; i++) {
        const struct society *society = census->societies->pdata[i];

        if (society->hidden)
            return society->hidden;
        has_sends |= society->has_sends;
    }
    if (census->refusal)
        return census->refusal;
    return has_sends ? NULL : "no send function was found; it needs a symbol table";
}

struct traffic *census__read(struct census *census)
{
    g_autoptr(GHashTable) types = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) edges = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) gaps = g_hash_table_new(NULL, NULL);
    struct traffic *traffic = traffic__new();
    struct reader reader = {.census = census,
                            .traffic = traffic,
                            .end_ns = (census->stop_ns ?: system__now_ns()) - census->start_ns,
                            .types = types,
                            .edges = edges,
                            .gaps = gaps};

    traffic->why_none = why_none(census);
    if (traffic->why_none)
        return traffic;
    traffic->relative = census->relative;
    traffic->point_seconds = (double)pile__point_ns(reader.end_ns) / NS_PER_SECOND;
    for (unsigned i = 0; i < census->streams->len; i++)
        survey_stream(&reader, census->streams->pdata[i]);
    for (unsigned i = 0; i < census->streams->len; i++)
        add_stream(&reader, census->streams->pdata[i]);
    finish(&reader);
    return traffic;
}
