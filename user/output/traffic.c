/* The message graph, the backlogs and the busiest actors, as tables and as JSON. */
#include "output/traffic.h"

#include <math.h>

#include <inttypes.h>

#include "output/json.h"
#include "output/text.h"
#include "output/wording.h"

#define LISTED_ROWS 20
#define LISTED_INSTANCES 10

static void explain(struct reasons *reasons, const char *subject, struct figure figure)
{
    if (!figure__known(figure))
        reasons__add(reasons, subject, figure.why);
}

static void finish_table(struct table *table, const char *title, unsigned rows, FILE *out)
{
    table__write(table, title, out);
    table__free(table);
    if (rows > LISTED_ROWS)
        fprintf(out, "  and %u more, which --json lists\n", rows - LISTED_ROWS);
}

static void write_edges(const GArray *edges, struct reasons *reasons, FILE *out)
{
    static const char *const headings[] = {"messages", "share", "cross-core", "<from", "<to", NULL};
    struct table *table = table__new(headings);

    for (guint i = 0; i < MIN(edges->len, LISTED_ROWS); i++) {
        const struct traffic_edge *edge = &g_array_index(edges, struct traffic_edge, i);

        table__take(table, wording__number(edge->messages, 0, ""));
        table__take(table, wording__percent(edge->share));
        table__take(table, wording__percent(edge->cross_core));
        table__take(table, g_strconcat(edge->from, edge->from_thread ? " (thread)" : "", NULL));
        table__add(table, edge->to);
        explain(reasons, "messages", edge->messages);
        explain(reasons, "share", edge->share);
    }
    finish_table(table, "Message Graph", edges->len, out);
}

/* The types are in order, so those that had no message come last. */
static unsigned busy_count(const GArray *types)
{
    unsigned count = types->len;

    for (; count > 0; count--) {
        const struct traffic_type *type = &g_array_index(types, struct traffic_type, count - 1);

        if (type->in.value > 0 || type->out.value > 0 || type->backlog.value != 0)
            break;
    }
    return count;
}

static void write_types(const GArray *types, struct reasons *reasons, FILE *out)
{
    static const char *const headings[] = {"in",       "out", "backlog", "peak",   "growth",
                                           "wait p50", "p95", "p99",     "<actor", NULL};
    struct table *table = table__new(headings);

    for (guint i = 0; i < MIN(busy_count(types), LISTED_ROWS); i++) {
        const struct traffic_type *type = &g_array_index(types, struct traffic_type, i);
        g_autofree char *backlog = g_strconcat(type->name, " backlog", NULL);
        g_autofree char *wait = g_strconcat(type->name, " wait", NULL);

        table__take(table, wording__number(type->in, 0, ""));
        table__take(table, wording__number(type->out, 0, ""));
        table__take(table, wording__number(type->backlog, 0, ""));
        table__take(table, wording__number(type->peak, 0, ""));
        table__take(table, figure__known(type->growth) ? wording__number(type->growth, 0, "/s")
                                                       : g_strdup(""));
        table__take(table, wording__time(type->wait_p50));
        table__take(table, wording__time(type->wait_p95));
        table__take(table, wording__time(type->wait_p99));
        table__add(table, type->name);
        explain(reasons, backlog, type->backlog);
        explain(reasons, wait, type->wait_p50);
    }
    finish_table(table, "Backlogs", busy_count(types), out);
}

static char *address_text(uint64_t address)
{
    return g_strdup_printf("0x%" PRIx64, address);
}

static void write_instances(const GArray *instances, FILE *out)
{
    static const char *const headings[] = {"messages", "share", "pid", "<address", "<actor", NULL};
    struct table *table = table__new(headings);

    for (guint i = 0; i < MIN(instances->len, LISTED_INSTANCES); i++) {
        const struct traffic_instance *actor =
            &g_array_index(instances, struct traffic_instance, i);

        table__take(table, wording__number(actor->messages, 0, ""));
        table__take(table, wording__percent(actor->share));
        table__take(table, g_strdup_printf("%d", actor->pid));
        table__take(table, address_text(actor->address));
        table__add(table, actor->type);
    }
    finish_table(table, "Busiest Actors", 0, out);
}

void traffic__write(const struct traffic *traffic, FILE *out)
{
    struct reasons *reasons;

    if (!traffic)
        return;
    if (traffic->why_none || !traffic->edges->len) {
        fputs("\n=== Message Graph ===\n", out);
        text__paragraph(out, "  None: ", traffic->why_none ?: "no message was seen");
    }
    if (traffic->why_none)
        return;
    reasons = reasons__new();
    write_edges(traffic->edges, reasons, out);
    if (traffic->sampled)
        fprintf(out, "  from a sample of %" PRIu64 " messages\n", traffic->followed);
    write_types(traffic->types, reasons, out);
    if (traffic->relative && !traffic->sampled && busy_count(traffic->types))
        fputs("  a backlog is the change since measuring began; what waited before is unknown\n",
              out);
    write_instances(traffic->instances, out);
    reasons__write(reasons, "Limits Of The Traffic Figures", out);
    reasons__free(reasons);
}

static json_t *edge_json(const struct traffic_edge *edge)
{
    return json_pack("{so sb so so so so}", "from", json__text(edge->from), "from_thread",
                     edge->from_thread, "to", json__text(edge->to), "messages",
                     json__figure(edge->messages), "share", json__figure(edge->share), "cross_core",
                     json__figure(edge->cross_core));
}

static json_t *type_json(const struct traffic_type *type)
{
    json_t *points = json_array();

    for (unsigned i = 0; i < type->point_count; i++)
        json_array_append_new(points, json__number(truncf(type->points[i])));
    return json_pack("{so so so so so so s{sI so so so} so}", "name", json__text(type->name), "in",
                     json__figure(type->in), "out", json__figure(type->out), "backlog",
                     json__figure(type->backlog), "peak", json__figure(type->peak), "growth",
                     json__figure(type->growth), "wait_ns", "timed", (json_int_t)type->waits, "p50",
                     json__figure(type->wait_p50), "p95", json__figure(type->wait_p95), "p99",
                     json__figure(type->wait_p99), "backlog_points", points);
}

static json_t *instance_json(const struct traffic_instance *actor)
{
    g_autofree char *address = address_text(actor->address);

    return json_pack("{so si ss so so}", "type", json__text(actor->type), "pid", actor->pid,
                     "address", address, "messages", json__figure(actor->messages), "share",
                     json__figure(actor->share));
}

json_t *traffic__json(const struct traffic *traffic)
{
    json_t *edges, *types, *instances;

    if (!traffic)
        return json_null();
    edges = json_array();
    for (guint i = 0; i < traffic->edges->len; i++)
        json_array_append_new(edges,
                              edge_json(&g_array_index(traffic->edges, struct traffic_edge, i)));
    types = json_array();
    for (guint i = 0; i < traffic->types->len; i++)
        json_array_append_new(types,
                              type_json(&g_array_index(traffic->types, struct traffic_type, i)));
    instances = json_array();
    for (guint i = 0; i < traffic->instances->len; i++)
        json_array_append_new(instances, instance_json(&g_array_index(traffic->instances,
                                                                      struct traffic_instance, i)));
    return json_pack("{so sb sb sI sf so so so}", "why_none", json__text(traffic->why_none),
                     "sampled", traffic->sampled, "relative", traffic->relative, "followed",
                     (json_int_t)traffic->followed, "point_seconds", traffic->point_seconds,
                     "edges", edges, "types", types, "instances", instances);
}
