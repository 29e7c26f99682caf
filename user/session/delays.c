/* The delays that the wall time of a run leaves out. */
#include "session/delays.h"

#include <glib.h>

#include "base/system.h"

struct delay {
    uint64_t start_ns, cpu_ns;
};

struct delays {
    GHashTable *open; /* struct delay, by PID */
    uint64_t total_ns, booked_until_ns;
};

struct delays *delays__new(void)
{
    struct delays *delays = g_new0(struct delays, 1);

    delays->open = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return delays;
}

void delays__free(struct delays *delays)
{
    if (!delays)
        return;
    g_hash_table_unref(delays->open);
    g_free(delays);
}

void delays__begin(struct delays *delays, pid_t pid)
{
    struct delay delay = {system__now_ns(), system__cpu_ns(pid)};

    g_hash_table_insert(delays->open, GINT_TO_POINTER(pid), g_memdup2(&delay, sizeof(delay)));
}

void delays__end(struct delays *delays, pid_t pid)
{
    const struct delay *delay = g_hash_table_lookup(delays->open, GINT_TO_POINTER(pid));
    uint64_t now_ns = system__now_ns(), elapsed_ns, computed_ns;

    if (!delay)
        return;
    elapsed_ns = now_ns - MAX(delay->start_ns, delays->booked_until_ns);
    computed_ns = system__cpu_ns(pid) - delay->cpu_ns;
    delays->total_ns += elapsed_ns - MIN(computed_ns, elapsed_ns);
    delays->booked_until_ns = now_ns;
    g_hash_table_remove(delays->open, GINT_TO_POINTER(pid));
}

uint64_t delays__ns(const struct delays *delays)
{
    return delays->total_ns;
}
