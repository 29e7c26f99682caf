/* The message traffic of a profile. */
#include "model/traffic.h"

struct traffic *traffic__new(void)
{
    struct traffic *traffic = g_new0(struct traffic, 1);

    traffic->types = g_array_new(false, true, sizeof(struct traffic_type));
    traffic->edges = g_array_new(false, true, sizeof(struct traffic_edge));
    traffic->instances = g_array_new(false, true, sizeof(struct traffic_instance));
    return traffic;
}

void traffic__free(struct traffic *traffic)
{
    if (!traffic)
        return;
    g_array_unref(traffic->types);
    g_array_unref(traffic->edges);
    g_array_unref(traffic->instances);
    g_free(traffic);
}

static gint most_first(gconstpointer left, gconstpointer right, gpointer offset)
{
    double a = G_STRUCT_MEMBER(struct figure, left, GPOINTER_TO_SIZE(offset)).value;
    double b = G_STRUCT_MEMBER(struct figure, right, GPOINTER_TO_SIZE(offset)).value;

    return (a < b) - (a > b);
}

#define SORT_BY(array, type, figure)                                                               \
    g_array_sort_with_data(array, most_first, GSIZE_TO_POINTER(offsetof(type, figure)))

void traffic__settle(struct traffic *traffic)
{
    struct traffic_edge *edges = (struct traffic_edge *)traffic->edges->data;
    struct traffic_instance *instances = (struct traffic_instance *)traffic->instances->data;
    struct figure all = figure__exact(0);

    for (unsigned i = 0; i < traffic->edges->len; i++)
        all = figure__add(all, edges[i].messages);
    for (unsigned i = 0; i < traffic->edges->len; i++)
        edges[i].share = figure__divide(edges[i].messages, all);
    for (unsigned i = 0; i < traffic->instances->len; i++)
        instances[i].share = figure__divide(instances[i].messages, all);
    SORT_BY(traffic->types, struct traffic_type, in);
    SORT_BY(traffic->edges, struct traffic_edge, messages);
    SORT_BY(traffic->instances, struct traffic_instance, messages);
    g_array_set_size(traffic->instances, MIN(traffic->instances->len, TRAFFIC_MAX_INSTANCES));
}
