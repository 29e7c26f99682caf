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
