/* Reads the mappings of many processes a few at a time, so that no sample has to wait for all. */
#include "engine/sampler/backlog.h"

#include "base/system.h"

#define SLICE_NS (2 * NS_PER_MS)
#define REST_MS 2

struct backlog {
    struct recorder *recorder;
    GHashTable *waiting;
    GArray *order; /* pid_t, read from the end; some are no longer waiting */
    guint timer;
};

struct backlog *backlog__new(struct recorder *recorder)
{
    struct backlog *backlog = g_new(struct backlog, 1);

    *backlog = (struct backlog){
        .recorder = recorder,
        .waiting = g_hash_table_new(NULL, NULL),
        .order = g_array_new(false, false, sizeof(pid_t)),
    };
    return backlog;
}

void backlog__stop(struct backlog *backlog)
{
    g_clear_handle_id(&backlog->timer, g_source_remove);
}

void backlog__free(struct backlog *backlog)
{
    if (!backlog)
        return;
    backlog__stop(backlog);
    g_hash_table_unref(backlog->waiting);
    g_array_unref(backlog->order);
    g_free(backlog);
}

void backlog__hasten(struct backlog *backlog, pid_t pid)
{
    if (g_hash_table_remove(backlog->waiting, GINT_TO_POINTER(pid)))
        recorder__scan(backlog->recorder, pid, NULL);
}

void backlog__work(struct backlog *backlog, uint64_t length_ns)
{
    uint64_t end_ns = system__now_ns() + length_ns;
    GArray *order = backlog->order;

    while (order->len && system__now_ns() < end_ns) {
        pid_t pid = g_array_index(order, pid_t, order->len - 1);

        g_array_set_size(order, order->len - 1);
        backlog__hasten(backlog, pid);
    }
}

static gboolean on_timer(void *context)
{
    struct backlog *backlog = context;

    backlog__work(backlog, SLICE_NS);
    if (!backlog->order->len)
        backlog->timer = 0;
    return backlog->timer != 0;
}

void backlog__add(struct backlog *backlog, const GArray *pids)
{
    for (unsigned i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);

        if (g_hash_table_add(backlog->waiting, GINT_TO_POINTER(pid)))
            g_array_append_val(backlog->order, pid);
    }
    if (!backlog->timer)
        backlog->timer = g_timeout_add(REST_MS, on_timer, backlog);
}
