/* Books each send to its edge, and pairs it with the step that takes its message. */
#include "engine/uprobe/traffic/state.h"

/* These bound the memory: some 60 bytes a message, and 200 if each is for another actor. */
#define MAX_WAITING (1 << 18)
#define MAX_THREADS 65536
#define MAX_NESTING 32

/* What an address of code belongs to. The names are interned. */
struct place {
    const char *type;     /* whose step or handler it is in, or NULL */
    const char *function; /* or NULL */
    bool in_send;
};

struct sender {
    uint64_t top_step;      /* the frame of the outermost step that the thread has run, or 0 */
    struct edge *last_edge; /* of its last send outside a step, made in the frame: */
    uint64_t last_frame;
    uint64_t hits;
};

struct message {
    uint64_t sent_ns;
    struct edge *edge;
    uint32_t tid;
};

static void queue__free(void *queue)
{
    g_queue_free_full(queue, g_free);
}

struct society *society__new(pid_t pid)
{
    struct society *society = g_new(struct society, 1);

    *society = (struct society){
        .pid = pid,
        .requests = g_array_new(false, false, sizeof(struct probe_request)),
        .places = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .queues = g_hash_table_new_full(NULL, NULL, NULL, queue__free),
    };
    return society;
}

void society__drop_queues(struct society *society, struct census *census)
{
    g_autoptr(GList) queues = g_hash_table_get_values(society->queues);

    for (const GList *queue = queues; queue; queue = queue->next)
        census->waiting -= g_queue_get_length(queue->data);
    g_hash_table_remove_all(society->queues);
}

void society__empty(struct society *society, struct census *census)
{
    society__drop_queues(society, census);
    g_hash_table_remove_all(society->places);
    g_hash_table_remove_all(society->threads);
}

void society__next(struct society *society)
{
    g_autoptr(GList) senders = g_hash_table_get_values(society->threads);

    for (const GList *sender = senders; sender; sender = sender->next)
        ((struct sender *)sender->data)->hits = 0;
}

void society__free(struct society *society)
{
    g_array_unref(society->requests);
    g_hash_table_unref(society->places);
    g_hash_table_unref(society->threads);
    g_hash_table_unref(society->queues);
    g_free(society);
}

static const char *type_of_function(const struct plan *plan, const struct symbol *function)
{
    const char *best = NULL;

    for (unsigned i = 0; i < plan->actor_types->len; i++) {
        const struct actor_type *type = &g_array_index(plan->actor_types, struct actor_type, i);

        if (type->step == function->address)
            return type->name;
        if (g_str_has_prefix(function->name, type->name) &&
            g_str_has_prefix(function->name + strlen(type->name), "_handle_") &&
            (!best || strlen(type->name) > strlen(best)))
            best = type->name;
    }
    return best;
}

/* Whether the plan has found that the function passes messages between send functions. */
static bool passes_messages_on(const struct plan *plan, const struct flow *flow)
{
    for (unsigned i = 0; flow && i < plan->sites->len; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);

        if (site->flow == flow && site->operation->role == ROLE_ANY_SEND &&
            MIN(site->effect[0].count, site->effect[1].count) < 0)
            return true;
    }
    return false;
}

static void describe(const struct plan *plan, uint64_t address, struct place *place)
{
    const struct symbol *function = binary__function_at(plan->binary, address);
    const struct flow *flow = plan__flow_at(plan, address);
    const struct operation *operations[MAX_NESTING];

    if (!function)
        return;
    place->function = g_intern_string(binary__demangle(plan->binary, function->name));
    place->type = g_intern_string(type_of_function(plan, flow ? flow->function : function));
    place->in_send = passes_messages_on(plan, flow);
    for (size_t i = plan__operations_at(plan, address, operations, MAX_NESTING); i-- > 0;)
        if (operations[i]->role == ROLE_SEND || operations[i]->role == ROLE_STEP)
            place->in_send = operations[i]->role == ROLE_SEND;
}

static const struct place *place_at(struct society *society, uint64_t address)
{
    struct place *place = g_hash_table_lookup(society->places, GSIZE_TO_POINTER(address));

    if (place)
        return place;
    place = g_new0(struct place, 1);
    g_hash_table_insert(society->places, GSIZE_TO_POINTER(address), place);
    for (unsigned i = 0; address && i < society->requests->len && !place->function; i++) {
        const struct probe_request *request =
            &g_array_index(society->requests, struct probe_request, i);

        describe(request->plan, address - request->bias, place);
    }
    return place;
}

static const char *type_at(struct society *society, uint64_t step)
{
    return place_at(society, step)->type ?: g_intern_static_string(UNKNOWN_ACTOR);
}

static struct sender *sender_of(struct society *society, uint32_t tid)
{
    struct sender *sender = g_hash_table_lookup(society->threads, GUINT_TO_POINTER(tid));

    if (sender)
        return sender;
    if (g_hash_table_size(society->threads) >= MAX_THREADS)
        g_hash_table_remove_all(society->threads);
    sender = g_new0(struct sender, 1);
    g_hash_table_insert(society->threads, GUINT_TO_POINTER(tid), sender);
    return sender;
}

static struct churn *churn_of(struct stream *stream, const char *type)
{
    const struct flux *none = &stream->coverage.none;
    struct churn *churn = g_hash_table_lookup(stream->churns, type);

    if (!churn) {
        churn = g_new(struct churn, 1);
        *churn = (struct churn){*none, *none, *none};
        g_hash_table_insert(stream->churns, (void *)type, churn);
    }
    return churn;
}

/* A runtime's threads all have one name, so the function that sends tells more. */
static const char *thread_name(const struct traffic_event *event, const struct place *caller)
{
    g_autofree char *name = NULL;

    if (event->main_thread)
        return g_intern_static_string("main");
    if (caller->function)
        return caller->function;
    name = g_strndup(event->thread_name, sizeof(event->thread_name));
    return g_intern_string(name);
}

static struct edge *edge_of(struct stream *stream, const struct traffic_event *event,
                            const struct place *caller)
{
    struct edge wanted = {
        .from = event->sender ? type_at(stream->society, event->sender) : caller->type,
        .to = type_at(stream->society, event->step),
        .flux = stream->coverage.none,
    };
    struct edge *edge;

    wanted.from_thread = !wanted.from;
    if (wanted.from_thread)
        wanted.from = thread_name(event, caller);
    edge = g_hash_table_lookup(stream->edges, &wanted);
    if (!edge) {
        edge = g_memdup2(&wanted, sizeof(wanted));
        g_hash_table_add(stream->edges, edge);
    }
    return edge;
}

static uint64_t time_of(const struct census *census, const struct traffic_event *event)
{
    return event->time_ns - MIN(event->time_ns, census->start_ns);
}

static void enqueue(struct stream *stream, const struct traffic_event *event, struct edge *edge)
{
    struct census *census = stream->census;
    struct pile *pile = census__pile(census, edge->to);
    struct message message = {event->time_ns, edge, event->tid};
    GQueue *queue = g_hash_table_lookup(stream->society->queues, GSIZE_TO_POINTER(event->actor));

    pile__change(pile, 1, time_of(census, event));
    pile->overflowed |= census->waiting >= MAX_WAITING;
    if (census->waiting >= MAX_WAITING)
        return;
    if (!queue) {
        queue = g_queue_new();
        g_hash_table_insert(stream->society->queues, GSIZE_TO_POINTER(event->actor), queue);
    }
    g_queue_push_tail(queue, g_memdup2(&message, sizeof(message)));
    census->waiting++;
}

static void book_send(struct stream *stream, const struct traffic_event *event,
                      struct sender *sender)
{
    const struct place *caller = place_at(stream->society, event->caller - 1);
    struct edge *edge;

    if (caller->in_send)
        return; /* that send function has reported the message */
    edge = edge_of(stream, event, caller);
    flux__add(&edge->flux, event->in_burst);
    flux__add(&stream->coverage.all, event->in_burst);
    flux__add(&churn_of(stream, edge->to)->in, event->in_burst);
    flux__add(busiest__flux(stream->busiest, event->actor, edge->to, &stream->coverage.none),
              event->in_burst);
    if (edge->from_thread) {
        edge->doubtful |= event->frame <= sender->top_step;
        sender->last_edge = edge;
        sender->last_frame = event->frame;
    } else {
        flux__add(&churn_of(stream, edge->from)->out, event->in_burst);
    }
    enqueue(stream, event, edge);
}

static void book_take(struct stream *stream, const struct traffic_event *event,
                      struct sender *sender)
{
    const char *type = type_at(stream->society, event->step);
    struct pile *pile = census__pile(stream->census, type);
    GQueue *queue = g_hash_table_lookup(stream->society->queues, GSIZE_TO_POINTER(event->actor));
    g_autofree struct message *message = queue ? g_queue_pop_head(queue) : NULL;

    if (sender->last_edge && sender->last_frame <= event->frame)
        sender->last_edge->doubtful = true;
    sender->top_step = MAX(sender->top_step, event->frame);
    flux__add(&churn_of(stream, type)->taken, event->in_burst);
    pile__change(pile, -1, time_of(stream->census, event));
    pile->unmatched |= !message && !pile->overflowed;
    if (!message)
        return;
    if (g_queue_is_empty(queue))
        g_hash_table_remove(stream->society->queues, GSIZE_TO_POINTER(event->actor));
    stream->census->waiting--;
    message->edge->taken++;
    message->edge->crossed += message->tid != event->tid;
    pile__add_wait(pile, event->time_ns - MIN(event->time_ns, message->sent_ns));
}

void stream__book(struct stream *stream, const struct traffic_event *event)
{
    struct sender *sender = sender_of(stream->society, event->tid);
    double cost_ns = (double)++sender->hits * stream->census->programs->settings->trap_ns[0];

    stream->busiest_cost_ns = MAX(stream->busiest_cost_ns, cost_ns);
    (event->takes ? book_take : book_send)(stream, event, sender);
}
