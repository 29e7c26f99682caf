/* A slice ends when an errand needs that, so the metrics are fresh and an idle agent sleeps. */
#include "serve/agent.h"

#include "base/system.h"
#include "model/history.h"

/* However many requests come, they cost no more than four slices a second. */
#define MIN_SLICE_NS (250 * NS_PER_MS)
#define MAX_SLICE_NS (60 * NS_PER_SECOND)

/* Consecutive slices, and when the first began. */
struct period {
    struct history *history;
    int64_t start_unix_ns;
};

struct order {
    struct errand errand;
    uint64_t due_ns;
    struct period window; /* only for ERRAND_WINDOW */
};

struct agent {
    struct session *session;
    struct metrics *metrics;
    struct period so_far;
    GQueue orders;
    uint64_t slice_start_ns;
    guint timer;
    bool paused;
};

/* It begins with the present slice. */
static struct period period__begin(const struct agent *agent)
{
    int64_t age_ns = (int64_t)(system__now_ns() - agent->slice_start_ns);

    return (struct period){history__new(), g_get_real_time() * 1000 - age_ns};
}

static void order__free(struct order *order)
{
    history__free(order->window.history);
    g_free(order);
}

static void order__finish(struct order *order, const struct agent *agent)
{
    const struct errand *errand = &order->errand;
    const struct period *period = errand->kind == ERRAND_WINDOW ? &order->window : &agent->so_far;

    errand->done(errand->context,
                 errand->kind == ERRAND_FRESHEN ? NULL : history__profile(period->history),
                 period->start_unix_ns);
    order__free(order);
}

/* Ends the present slice, and finishes the orders that are due by `until_ns`. */
static void cut(struct agent *agent, uint64_t until_ns)
{
    struct profile *slice;

    agent->slice_start_ns = system__now_ns();
    slice = session__take(agent->session);
    history__add(agent->so_far.history, slice);
    for (const GList *link = agent->orders.head; link; link = link->next) {
        const struct order *order = link->data;

        if (order->window.history)
            history__add(order->window.history, slice);
    }
    metrics__add_slice(agent->metrics, slice, system__now_ns() - agent->slice_start_ns);
    profile__free(slice);

    for (unsigned left = agent->orders.length; left; left--) {
        struct order *order = g_queue_pop_head(&agent->orders);

        if (order->due_ns <= until_ns)
            order__finish(order, agent);
        else
            g_queue_push_tail(&agent->orders, order);
    }
}

static void schedule(struct agent *agent);

static gboolean on_timer(gpointer context)
{
    struct agent *agent = context;

    agent->timer = 0;
    cut(agent, system__now_ns());
    schedule(agent);
    return G_SOURCE_REMOVE;
}

static void schedule(struct agent *agent)
{
    uint64_t due_ns = agent->slice_start_ns + MAX_SLICE_NS, now_ns = system__now_ns();

    for (const GList *link = agent->orders.head; link; link = link->next)
        due_ns = MIN(due_ns, ((struct order *)link->data)->due_ns);
    due_ns = MAX(due_ns, agent->slice_start_ns + MIN_SLICE_NS);
    g_clear_handle_id(&agent->timer, g_source_remove);
    agent->timer =
        g_timeout_add(due_ns > now_ns ? (due_ns - now_ns) / NS_PER_MS + 1 : 0, on_timer, agent);
}

struct agent *agent__new(struct session *session, struct metrics *metrics)
{
    struct agent *agent = g_new(struct agent, 1);

    *agent =
        (struct agent){.session = session, .metrics = metrics, .slice_start_ns = system__now_ns()};
    agent->so_far = period__begin(agent);
    schedule(agent);
    return agent;
}

void agent__free(struct agent *agent)
{
    if (!agent)
        return;
    if (agent->orders.length)
        cut(agent, UINT64_MAX);
    g_clear_handle_id(&agent->timer, g_source_remove);
    history__free(agent->so_far.history);
    g_free(agent);
}

void agent__order(struct agent *agent, struct errand errand)
{
    struct order *order = g_new0(struct order, 1);
    uint64_t now_ns = system__now_ns();

    order->errand = errand;
    order->due_ns = now_ns + errand.seconds * NS_PER_SECOND;
    if (errand.kind == ERRAND_WINDOW) {
        /* A window takes in a young slice, so a scraper that asks again at once misses nothing. */
        if (now_ns - agent->slice_start_ns >= MIN_SLICE_NS)
            cut(agent, now_ns);
        order->window = period__begin(agent);
    }
    g_queue_push_tail(&agent->orders, order);
    schedule(agent);
}

void agent__cancel(struct agent *agent, const void *context)
{
    for (GList *link = agent->orders.head; link; link = link->next) {
        if (((struct order *)link->data)->errand.context == context) {
            order__free(link->data);
            g_queue_delete_link(&agent->orders, link);
            break;
        }
    }
    schedule(agent);
}

void agent__pause(struct agent *agent, bool paused)
{
    agent->paused = paused;
    session__pause(agent->session, paused);
}

bool agent__paused(const struct agent *agent)
{
    return agent->paused;
}

void agent__reset(struct agent *agent)
{
    cut(agent, system__now_ns());
    history__free(agent->so_far.history);
    agent->so_far = period__begin(agent);
    metrics__reset(agent->metrics);
    schedule(agent);
}

GBytes *agent__metrics(const struct agent *agent)
{
    return metrics__text(agent->metrics, session__process_count(agent->session), agent->paused);
}
