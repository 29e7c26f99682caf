/* Decides which findings a profile bears out. docs/findings.md lists the thresholds. */
#include "model/findings.h"

#define MOST_OF_A_KIND 3
/* Less time than this is not worth a reader's attention, whatever its share. */
#define MIN_NS 50e6
#define STALLED_SHARE 0.1
#define HOT_SHARE 0.5
#define HOT_SHARE_OF_CPU 0.1
/* Below this a handler is hot because it runs often, and its cost is that of the messages. */
#define HOT_NS_PER_STEP 1000
#define STUCK_NS 1e9
#define MIN_BACKLOG 100
#define BUSY_SHARE 0.5
#define MIN_IMBALANCE_RATIO 4

struct inquiry {
    const struct profile *profile;
    const struct waste *waste;
    double run_ns, cpu_ns;
    GArray *findings;
};

static void add(const struct inquiry *inquiry, struct finding finding)
{
    unsigned alike = 0;

    for (guint i = 0; i < inquiry->findings->len; i++)
        alike += g_array_index(inquiry->findings, struct finding, i).kind == finding.kind;
    if (alike < MOST_OF_A_KIND)
        g_array_append_val(inquiry->findings, finding);
}

static struct figure no_time(void)
{
    return figure__absent("it is not a matter of time");
}

static void find_failures(const struct inquiry *inquiry, const struct actor_profile *actor)
{
    const struct ask_profile *asks = &actor->asks;

    if (figure__least(actor->panics) > 0)
        add(inquiry, (struct finding){FINDING_PANICS, actor->name, .evidence = actor->panics,
                                      .ns = no_time()});
    if (figure__least(asks->timeouts) > 0)
        add(inquiry, (struct finding){FINDING_LOST_REPLIES, actor->name, .evidence = asks->timeouts,
                                      .ns = figure__exact(asks->timed_out_ns)});
    if (asks->waiting && asks->longest_wait_ns >= STUCK_NS)
        add(inquiry, (struct finding){FINDING_STUCK_ASKS, actor->name,
                                      .evidence = figure__exact(asks->waiting),
                                      .ns = figure__exact(asks->longest_wait_ns)});
}

/* A burst also makes a steep slope, so the backlog must have grown for a part of the run. */
static void find_backlog(const struct inquiry *inquiry, const struct traffic_type *type)
{
    double peak = figure__least(type->peak), growth = figure__least(type->growth);

    if (peak >= MIN_BACKLOG && growth > 0 &&
        peak / type->growth.value * 1e9 >= MAX(MIN_NS, STALLED_SHARE * inquiry->run_ns))
        add(inquiry, (struct finding){FINDING_BACKLOG, type->name, .evidence = type->growth,
                                      .ns = no_time()});
}

/* The stacks that lead to one function are one finding. */
static void find_stalls(const struct inquiry *inquiry, enum stall_kind kind,
                        enum finding_kind finding_kind)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    /* On a busy machine a thread spins for only a part of its wait. */
    double whole_ns = kind == STALL_FUTEX ? inquiry->run_ns : MIN(inquiry->run_ns, inquiry->cpu_ns);

    for (guint i = 0; i < inquiry->waste->stalls->len; i++) {
        const struct stall *stall = &g_array_index(inquiry->waste->stalls, struct stall, i);
        const struct frame *caller = waste__caller(inquiry->profile, stall->stack);
        struct finding *sum = caller ? g_hash_table_lookup(sums, caller->name) : NULL;

        if (stall->kind != kind || !caller)
            continue;
        if (!sum) {
            sum = g_new(struct finding, 1);
            *sum = (struct finding){finding_kind, caller->name, caller->file, .line = caller->line};
            g_hash_table_insert(sums, (void *)caller->name, sum);
            g_ptr_array_add(order, sum);
        }
        sum->ns = figure__add(sum->ns, stall->ns);
        sum->evidence = kind == STALL_FUTEX ? figure__add(sum->evidence, stall->count)
                                            : figure__scale(sum->ns, 1 / MAX(inquiry->run_ns, 1));
    }
    for (guint i = 0; i < order->len; i++) {
        const struct finding *sum = order->pdata[i];

        if (figure__least(sum->ns) >= MAX(MIN_NS, STALLED_SHARE * whole_ns))
            add(inquiry, *sum);
    }
}

static bool add_if_hot(const struct inquiry *inquiry, const struct handler_profile *handler,
                       uint64_t step_samples)
{
    struct figure share = figure__share(MIN(handler->samples, step_samples), step_samples);
    struct figure ns = figure__from_events(handler->samples, inquiry->profile->sample_weight_ns);

    if (figure__least(share) < HOT_SHARE ||
        figure__least(ns) < MAX(MIN_NS, HOT_SHARE_OF_CPU * MIN(inquiry->run_ns, inquiry->cpu_ns)) ||
        (figure__known(handler->steps) &&
         figure__least(ns) < HOT_NS_PER_STEP * handler->steps.value))
        return false;
    add(inquiry, (struct finding){FINDING_HOT_HANDLER, handler->name, handler->file, handler->line,
                                  share, ns});
    return true;
}

/* Where no one handler can be told, as after a tail call, its type is named. */
static void find_hot_handler(const struct inquiry *inquiry)
{
    const GArray *actors = inquiry->profile->actors;
    const struct actor_profile *hottest = (const void *)actors->data;
    uint64_t samples = 0;

    for (guint i = 0; i < actors->len; i++)
        samples += hottest[i].samples;
    if (!samples || !inquiry->waste->timed || (actors->len == 1 && hottest->handlers->len < 2))
        return;
    if (hottest->handlers->len && add_if_hot(inquiry, (void *)hottest->handlers->data, samples))
        return;
    if (actors->len > 1 && !g_str_equal(hottest->name, UNKNOWN_ACTOR))
        add_if_hot(inquiry,
                   &(struct handler_profile){
                       .name = hottest->name, .steps = hottest->steps, .samples = hottest->samples},
                   samples);
}

/* It matters only when the busiest thread is what holds the program back. */
static void find_imbalance(const struct inquiry *inquiry)
{
    const GArray *workers = inquiry->waste->workers;
    const struct worker *busiest = (const void *)workers->data;
    double weight = inquiry->profile->sample_weight_ns, all_ns = 0;

    if (workers->len < 2 ||
        figure__least(busiest->work_ns) < MAX(MIN_NS, BUSY_SHARE * inquiry->run_ns) ||
        figure__least(busiest->work_ns) <
            MIN_IMBALANCE_RATIO * busiest[workers->len - 1].work_ns.high)
        return;
    for (guint i = 0; i < workers->len; i++)
        all_ns += busiest[i].work_ns.value;
    add(inquiry, (struct finding){
                     FINDING_IMBALANCE,
                     .evidence = figure__share(busiest->work_ns.value / weight, all_ns / weight),
                     .ns = busiest->work_ns});
}

static int by_kind(const void *left, const void *right)
{
    return (int)((const struct finding *)left)->kind - (int)((const struct finding *)right)->kind;
}

GArray *findings__of(const struct profile *profile, const struct waste *waste)
{
    const struct inquiry inquiry = {profile, waste, profile->seconds * 1e9,
                                    waste->total.samples * profile->sample_weight_ns,
                                    g_array_new(false, false, sizeof(struct finding))};

    for (guint i = 0; i < profile->actors->len; i++)
        find_failures(&inquiry, &g_array_index(profile->actors, struct actor_profile, i));
    for (guint i = 0; profile->traffic && i < profile->traffic->types->len; i++)
        find_backlog(&inquiry, &g_array_index(profile->traffic->types, struct traffic_type, i));
    find_stalls(&inquiry, STALL_BACKPRESSURE, FINDING_BACKPRESSURE);
    find_stalls(&inquiry, STALL_FUTEX, FINDING_FUTEX);
    find_stalls(&inquiry, STALL_SPIN_LOCK, FINDING_SPIN_LOCK);
    find_hot_handler(&inquiry);
    find_imbalance(&inquiry);
    g_array_sort(inquiry.findings, by_kind);
    return inquiry.findings;
}
