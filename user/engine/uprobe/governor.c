/* Takes each group of probes through its phases. */
#include "engine/uprobe/governor.h"

#include "base/system.h"
#include "engine/uprobe/calibration.h"
#include "engine/uprobe/lookout.h"
#include "target/threads.h"

/* How far steady probes may run ahead of the budget: some 3,000 hits. */
#define DEPTH_NS (4 * NS_PER_MS)
/* Shares of the budget. The rest is for what the calibration does not see. */
#define USABLE_SHARE 0.85
#define LEAST_BURST_SHARE 0.2
#define MEASURING_NS (200 * NS_PER_MS)

/* As long as the usual timer tick, so that load on such a tick adds no noise. */
#define BURST_NS (10 * NS_PER_MS)
/*
 * Probes hold up some work at the end of a burst. After a warm-up, as much is left over from before
 * its start, and the two cancel.
 */
#define WARM_UP_NS (3 * NS_PER_MS)
/* Enough to match a saturated program's counters to its hits. */
#define SHORT_BURST_NS NS_PER_MS
/* Calls are timed only if they start early in a burst, so that the long ones can end. */
#define TIMED_ENTRIES_NS (3 * NS_PER_MS)
/* What putting a group in and taking it out costs a busy machine. */
#define PLACING_NS 250000
/* Each hot group adds this to a slot at least, which leaves most samples undisturbed. */
#define MIN_SLOT_NS (30 * NS_PER_MS)
/* A burst takes aeprof half a millisecond, so an endless run slows down after a group's first few.
 */
#define BRISK_BURSTS 8
#define LEISURELY_SLOT_NS (500 * NS_PER_MS)

/* Where probes take more than this share of a CPU, a burst's rate is not the program's. */
#define SATURATED_LOAD 0.3
#define THREAD_CHECK_MS 250
#define BURSTS_TO_MATCH 4
#define COOL_BURSTS 6
#define SHORTEST_TIMED_TRAPS 4

#define WAS_SPIKE                                                                                  \
    "a spike made it too hot to probe for a moment; use --patch, or launch the program under "     \
    "aeprof"
#define WAS_FLOOD                                                                                  \
    "samples show a flood that no burst of probes met; use --patch, or launch the program under "  \
    "aeprof"
#define GAVE_WAY                                                                                   \
    "probing every handler would exceed the budget; use --patch, or launch the program under "     \
    "aeprof"
#define RESTED "they came too fast to follow them all within the budget; raise --budget"
/* How long a spare group stays out before it is tried again. */
#define REST_MS 500
/* While there are bursts, spare groups get an eighth of what the steady ones leave. */
#define SPARE_SHIFT 3
/* In an endless run, a group that was too hot is tried again after this long. It costs 20 ms. */
#define RETRY_NS (5 * NS_PER_SECOND)

static void begin_slot(struct group *group, uint64_t start_ns);

static struct group_state *state_of(const struct group *group)
{
    return &group->governor->programs->groups[group->number];
}

static bool is_hot(const struct group *group)
{
    return group->phase == PHASE_WAITING || group->phase == PHASE_BURST;
}

static void set_leak(const struct governor *governor)
{
    double share = USABLE_SHARE - (governor->hot->len ? LEAST_BURST_SHARE : 0);

    governor->programs->settings->leak = 1024 * share * governor->options.budget + 1;
    governor->programs->settings->spare_shift = governor->hot->len ? SPARE_SHIFT : 0;
}

static void mark_wake(const struct group *group, bool in)
{
    const struct subject *subject = group->subject;

    for (unsigned i = 0; i < group->instructions->len; i++)
        (in ? wake__add_probe : wake__remove_probe)(group->governor->wake, subject->pid,
                                                    subject->bias, group->instructions->pdata[i]);
}

/* Whether its probes are in and samples still count. Timed calls are too long to be disturbed. */
static bool keeps_samples(const struct group *group, enum group_phase phase)
{
    return phase == PHASE_STEADY || (phase == PHASE_BURST && group->purpose == PURPOSE_TIME);
}

static void set_phase(struct group *group, enum group_phase phase)
{
    struct governor *governor = group->governor;
    bool was_hot = is_hot(group);

    g_clear_handle_id(&group->timer, g_source_remove);
    if (keeps_samples(group, phase) != keeps_samples(group, group->phase))
        mark_wake(group, keeps_samples(group, phase));
    if (group->purpose == PURPOSE_TIME) {
        governor->timing += (phase != PHASE_OFF) - (group->phase != PHASE_OFF);
        programs__set_timing(governor->programs, governor->timing);
    }
    if (governor->bursting == group) {
        governor->bursting = NULL;
        wake__end_burst(governor->wake, system__now_ns());
    }
    group->phase = phase;
    if (phase == PHASE_BURST)
        governor->bursting = group;
    if (is_hot(group) && !was_hot)
        g_ptr_array_add(governor->hot, group);
    else if (was_hot && !is_hot(group))
        g_ptr_array_remove_fast(governor->hot, group);
    if (is_hot(group) != was_hot)
        lookout__watch(group, is_hot(group));
    set_leak(governor);
}

static struct link_request link_of(const struct group *group)
{
    const struct subject *subject = group->subject;
    /* uprobe_multi finds a process's memory through its leader. */
    struct link_request link =
        programs__link(group->governor->programs, subject->tid, binary__fd(subject->plan->binary));

    link.count = group->offsets->len;
    link.offsets = (const uint64_t *)group->offsets->data;
    link.cookies = (const uint64_t *)group->cookies->data;
    return link;
}

static void place(struct group *group, uint64_t length_ns, uint64_t entries_ns)
{
    group->orders++;
    keeper__place(group->governor->keeper,
                  &(struct keeper_order){group->number, length_ns, entries_ns, link_of(group)});
}

static void give_up(struct group *group, const char *why)
{
    group->unseen.blind = why;
    set_phase(group, PHASE_OFF);
}

/* Without uprobe_multi, hot probes take too long to come out. */
static void give_up_for_now(struct group *group, const char *why)
{
    give_up(group, why);
    if (link_of(group).multi)
        group->retry_ns = system__now_ns() + RETRY_NS;
}

/* The kernel drops the probes of a perf event when its thread exits, though others run on. */
static gboolean on_thread_check(void *data)
{
    struct group *group = data;
    const struct subject *subject = group->subject;

    if (threads__living(subject->pid) != subject->tid)
        group->unseen.missed = "this kernel dropped its uprobes when a thread exited; use --patch";
    return G_SOURCE_CONTINUE;
}

static void go_steady(struct group *group)
{
    *state_of(group) = (struct group_state){.mode = group->governor->options.exact ? GROUP_UNLIMITED
                                                                                   : GROUP_STEADY};
    if (group->purpose >= PURPOSE_TIMEOUTS && !group->governor->options.exact) {
        state_of(group)->mode = GROUP_SPARE;
        state_of(group)->patience = 2 + PURPOSE_DETAILS - group->purpose;
    }
    set_phase(group, PHASE_STEADY);
    place(group, NEVER, NEVER);
    if (!link_of(group).multi)
        group->timer = g_timeout_add(THREAD_CHECK_MS, on_thread_check, group);
}

/* The tallies' gains, one for each ledger, and in `sum` their cost. */
static GArray *take_gains(const struct group *group, struct gain *sum)
{
    GArray *gains = g_array_new(false, false, sizeof(struct gain));

    g_array_set_clear_func(gains, (GDestroyNotify)gain__clear);
    *sum = (struct gain){0};
    for (unsigned i = 0; i < group->ledgers->len; i++) {
        struct ledger *ledger = group->ledgers->pdata[i];
        struct gain gain = ledger__gain(
            ledger, programs__read(group->governor->programs, MAP_TALLIES, ledger->slot));

        sum->cost_ns += gain.cost_ns;
        sum->busiest_ns += gain.busiest_ns;
        g_array_append_val(gains, gain);
    }
    return gains;
}

static void book_steady(const struct group *group)
{
    struct gain sum;
    g_autoptr(GArray) gains = take_gains(group, &sum);

    for (unsigned i = 0; i < gains->len; i++)
        ledger__add_steady(group->ledgers->pdata[i], &g_array_index(gains, struct gain, i));
}

/* Adds the slot so far to `unseen`. */
static void book_slot(const struct group *group, struct unseen *unseen, uint64_t now)
{
    struct gauges *gauges = group->subject->gauges;
    const struct slot *slot = &group->slot;

    unseen->time_ns += now - MIN(now, slot->booked_ns);
    if (group->tracking)
        gauge_growth__add(&unseen->growth,
                          slot->gauges.time_ns ? &slot->gauges : gauges__first(gauges),
                          gauges__latest(gauges));
}

/* Another aeprof may have patched the code since, or the leader or the library may have gone. */
static bool can_be_placed(const struct group *group)
{
    const struct subject *subject = group->subject;
    g_autofree char *state = system__status_text(subject->tid, "State");

    for (unsigned i = 0; i < group->instructions->len; i++)
        if (!selection__is_intact(subject->plan->binary, group->instructions->pdata[i],
                                  subject->memory, subject->bias))
            return false;
    return state && state[0] != 'Z';
}

static gboolean on_slot_end(void *data)
{
    struct group *group = data;
    uint64_t now = system__now_ns();

    group->timer = 0;
    book_slot(group, &group->unseen, now);
    if (group->cool_in_a_row < group->cool_needed) {
        begin_slot(group, now);
    } else {
        group->cool_needed *= 2;
        go_steady(group);
    }
    return G_SOURCE_REMOVE;
}

static void await_slot_end(struct group *group)
{
    uint64_t end_ns = group->slot.start_ns + group->slot.length_ns, now = system__now_ns();

    set_phase(group, PHASE_WAITING);
    group->timer = g_timeout_add(end_ns > now ? (end_ns - now) / NS_PER_MS : 0, on_slot_end, group);
}

static gboolean on_lost_subject(void *data)
{
    struct group *group = data;

    group->timer = 0;
    give_up(group, "its code changed or went away while it was too hot to probe all the time");
    return G_SOURCE_REMOVE;
}

static uint64_t burst_length_ns(const struct group *group)
{
    return group->unseen.saturated ? SHORT_BURST_NS : BURST_NS;
}

static gboolean on_burst_due(void *data)
{
    struct group *group = data;
    struct governor *governor = group->governor;
    struct probe_settings *settings = governor->programs->settings;
    bool scaled = !group->unseen.saturated && group->purpose != PURPOSE_TIME;

    group->timer = 0;
    if (governor->bursting || (group->is_new && gauges__searching(group->subject->gauges))) {
        group->timer =
            g_timeout_add(g_random_int_range(1, BURST_NS / NS_PER_MS), on_burst_due, group);
    } else if (!can_be_placed(group)) {
        /* If the process is exiting, we are told in a moment, and nothing is lost. */
        group->timer = g_timeout_add(200, on_lost_subject, group);
    } else {
        settings->gauge_count = gauges__addresses(group->subject->gauges, settings->gauges);
        *state_of(group) = (struct group_state){
            .mode = GROUP_BURST,
            /* The first may meet a flood, and must count it to find its gauges. */
            .warm_up_ns = scaled && !group->is_new ? WARM_UP_NS : 0,
            .delay_ns = scaled && group->bursts % 2 ? settings->trap_ns[0] : 0,
            .reads_gauges = group->tracking && settings->gauge_count,
        };
        set_phase(group, PHASE_BURST);
        place(group, state_of(group)->warm_up_ns + burst_length_ns(group), TIMED_ENTRIES_NS);
    }
    return G_SOURCE_REMOVE;
}

/* The share of the time that the steady probes leave for bursts. */
static double burst_budget(struct governor *governor)
{
    uint64_t now = system__now_ns();

    if (now > governor->measured_ns + MEASURING_NS) {
        uint64_t cost_ns = programs__costs(governor->programs).steady_cost_ns;

        governor->steady_load = (double)(cost_ns - MIN(cost_ns, governor->steady_cost_ns)) /
                                (now - governor->measured_ns);
        governor->steady_cost_ns = cost_ns;
        governor->measured_ns = now;
    }
    return MAX(governor->options.budget * USABLE_SHARE - governor->steady_load,
               governor->options.budget * LEAST_BURST_SHARE);
}

/* Bursts only check on gauges that match. */
static unsigned leisure(const struct group *group)
{
    const struct ledger *ledger = group->tracking ? group->ledgers->pdata[0] : NULL;

    if (!ledger || !tracking__matches(group->tracking) ||
        (!group->unseen.saturated && ledger->operation->role != ROLE_STEP))
        return 1;
    return CLAMP(group->bursts, 1, BURSTS_TO_MATCH) * (group->unseen.saturated ? 2 : 1);
}

/* A group that may have cooled down is soon looked at again. */
static double least_slot_ns(const struct group *group)
{
    bool leisurely = group->governor->options.leisurely && group->bursts >= BRISK_BURSTS &&
                     !group->cool_in_a_row;

    return (double)group->governor->hot->len * (leisurely ? LEISURELY_SLOT_NS : MIN_SLOT_NS);
}

/* Its length is fixed before its burst is seen, which keeps the estimate free of bias. */
static void begin_slot(struct group *group, uint64_t start_ns)
{
    struct governor *governor = group->governor;
    struct gauges *gauges = group->subject->gauges;
    double cost_ns = 0, length_ns;

    set_phase(group, PHASE_WAITING);
    group->leisure = leisure(group);
    for (unsigned i = 0; i < governor->hot->len; i++) {
        const struct group *other = governor->hot->pdata[i];

        /* What a saturated group saves by its leisure is the target's to keep. */
        cost_ns += other->burst_cost_ns / (other->unseen.saturated ? 1 : other->leisure);
    }
    length_ns = group->leisure * MAX(cost_ns / burst_budget(governor), least_slot_ns(group));
    group->slot = (struct slot){start_ns, length_ns, MAX(start_ns, governor->cut_ns), {0}};
    if (group->tracking) {
        gauges__search(gauges);
        group->slot.gauges = *gauges__latest(gauges);
    }
    group->timer = g_timeout_add(g_random_double() * length_ns / NS_PER_MS, on_burst_due, group);
}

static bool times_short_calls(const struct group *group)
{
    const struct programs *programs = group->governor->programs;
    const struct probe *probe = &programs->probes[g_array_index(group->cookies, uint64_t, 0)];
    g_autofree struct timer *timers = programs__read(programs, MAP_TIMERS, probe->timer);
    double margin_ns = 0;

    for (unsigned cpu = 0; cpu < programs->cpu_count; cpu++)
        margin_ns +=
            timers[cpu].wall_ns - (double)timers[cpu].calls * programs->settings->shortest_ns;
    return margin_ns <= 0;
}

static gboolean on_rested(void *data)
{
    struct group *group = data;

    group->timer = 0;
    governor__start(group);
    return G_SOURCE_REMOVE;
}

/* Spare groups get no bursts, which would take turns from the operations. */
static void give_way(struct group *group)
{
    if (group->purpose == PURPOSE_DETAILS) {
        give_up_for_now(group, GAVE_WAY);
        return;
    }
    group->unseen.missed = RESTED;
    set_phase(group, PHASE_OFF);
    if (link_of(group).multi)
        group->timer = g_timeout_add(REST_MS, on_rested, group);
}

static void on_trip(struct group *group)
{
    const struct group_state *state = state_of(group);

    book_steady(group);
    if (group->purpose >= PURPOSE_TIMEOUTS) {
        give_way(group);
        return;
    }
    group->was_hot = group->is_new = true;
    group->cool_in_a_row = 0;
    /* The first burst comes soon, whatever it costs. The next ones wait for the budget. */
    group->burst_cost_ns = PLACING_NS;
    /* Perf events come out one at a time, so a burst would have no sharp end. */
    if (!link_of(group).multi) {
        give_up(group, "it is too hot to probe all the time, and this kernel cannot probe in short "
                       "bursts; use --patch, or launch the program under aeprof");
    } else if (group->purpose == PURPOSE_TIME && times_short_calls(group)) {
        give_up(group, TOO_HOT);
    } else {
        begin_slot(group, state->close_ns);
    }
}

/* Whether a saturated group can never have an estimate, so that its bursts would be wasted. */
static bool is_hopeless(const struct group *group)
{
    __u64 addresses[MAX_GAUGES];

    if (!group->unseen.saturated || group->stream)
        return false;
    if (!group->tracking)
        return true;
    return group->bursts >=
               (gauges__addresses(group->subject->gauges, addresses) ? BURSTS_TO_MATCH : 2) &&
           !tracking__matches(group->tracking);
}

/* A burst that was cut met a flood, and nothing says how large that was, or how many it missed. */
static void judge_load(struct group *group, bool cut, double busiest_ns)
{
    bool cool = busiest_ns < (double)burst_length_ns(group) * group->governor->options.budget / 8;

    group->cool_in_a_row = cool ? group->cool_in_a_row + 1 : 0;
    group->unseen.saturated |= cut && group->purpose != PURPOSE_TIME;
    /* Whatever tripped it was over before a burst could measure it. */
    if (group->is_new && cool)
        group->unseen.missed = WAS_SPIKE;
    group->is_new = false;
    /* One in which the thread got no CPU says nothing of its gauges. */
    group->bursts += !group->unseen.saturated || busiest_ns > 0;
}

static void on_burst_end(struct group *group)
{
    const struct governor *governor = group->governor;
    const struct group_state *state = state_of(group);
    double length_ns = burst_length_ns(group), cost_ns;
    struct gain sum;
    g_autoptr(GArray) gains = take_gains(group, &sum);

    /* Threads that wait for each other add up their delays. */
    cost_ns =
        MIN(sum.cost_ns, 2 * sum.busiest_ns) * (1 + state->warm_up_ns / length_ns) + PLACING_NS;
    group->burst_cost_ns = group->is_new ? cost_ns : (3 * group->burst_cost_ns + cost_ns) / 4;
    if (state->reads_gauges) {
        g_autofree struct gauge_readings *readings =
            programs__read(governor->programs, MAP_GAUGES, 0);

        tracking__observe(group->tracking, readings, state->open_ns);
    }
    /* The actor types that share a step's probes bear the load of those. */
    for (unsigned i = 0; i < gains->len; i++)
        if (((struct ledger *)group->ledgers->pdata[i])->purpose == PURPOSE_DETAILS)
            g_array_index(gains, struct gain, i).cost_ns = sum.cost_ns;
    for (unsigned i = 0; !group->unseen.saturated && i < gains->len; i++)
        ledger__add_burst(group->ledgers->pdata[i], &g_array_index(gains, struct gain, i),
                          state->delay_ns, length_ns, group->slot.length_ns);
    if (group->stream)
        stream__end_burst(group->stream,
                          &(struct burst){state->delay_ns, group->unseen.saturated, length_ns,
                                          group->slot.length_ns, sum.cost_ns});
    judge_load(group, state->tripped, sum.busiest_ns);
    if (is_hopeless(group))
        give_up_for_now(group, TOO_HOT);
    else
        await_slot_end(group);
}

static void on_news(void *context, const struct keeper_news *news)
{
    struct governor *governor = context;
    struct group *group = g_hash_table_lookup(governor->groups, GUINT_TO_POINTER(news->group));

    if (!group)
        return;
    if (news->kind == NEWS_PLACED) {
        if (group->phase == PHASE_BURST && !keeps_samples(group, PHASE_BURST))
            wake__begin_burst(governor->wake, news->time_ns);
        for (unsigned i = 0;
             news->refused && group->phase == PHASE_STEADY && i < group->ledgers->len; i++)
            ((struct ledger *)group->ledgers->pdata[i])->incomplete =
                "the kernel refused a uprobe on one of its instructions";
    } else if (--group->orders == 0 && group->phase == PHASE_BURST) {
        wake__end_burst(governor->wake, news->time_ns);
        on_burst_end(group);
    } else if (group->orders == 0 && group->phase == PHASE_STEADY) {
        on_trip(group);
    }
}

struct governor *governor__new(const struct prober_options *options, GError **error)
{
    struct governor *governor = g_new(struct governor, 1);
    struct probe_settings *settings;

    *governor = (struct governor){
        .options = *options,
        .programs = programs__new(options->traffic, error),
        .wake = wake__new(),
        .groups = g_hash_table_new(NULL, NULL),
        .hot = g_ptr_array_new(),
        .witnessed = g_ptr_array_new(),
    };
    if (governor->programs)
        governor->keeper = keeper__new(governor->programs, on_news, governor, error);
    if (!governor->keeper || !calibration__run(governor->programs, governor->keeper, error)) {
        governor__free(governor);
        return NULL;
    }
    settings = governor->programs->settings;
    settings->depth_ns = DEPTH_NS;
    settings->burst_ns = SATURATED_LOAD * BURST_NS;
    settings->shortest_ns = SHORTEST_TIMED_TRAPS * settings->trap_ns[0];
    set_leak(governor);
    return governor;
}

void governor__free(struct governor *governor)
{
    if (!governor)
        return;
    keeper__free(governor->keeper);
    programs__free(governor->programs);
    wake__free(governor->wake);
    g_hash_table_unref(governor->groups);
    g_ptr_array_unref(governor->hot);
    g_ptr_array_unref(governor->witnessed);
    g_clear_handle_id(&governor->cell_timer, g_source_remove);
    g_free(governor);
}

void governor__start(struct group *group)
{
    if (group->phase != PHASE_OFF || group->unseen.blind || !group->offsets->len)
        return;
    group->cool_needed = MAX(group->cool_needed, COOL_BURSTS);
    if (can_be_placed(group))
        go_steady(group);
    else
        group->unseen.blind = "its code changed or went away before it was probed";
}

static const struct tracking *tracking_of_steps(const struct subject *subject)
{
    for (unsigned i = 0; i < subject->groups->len; i++) {
        const struct group *group = subject->groups->pdata[i];
        const struct ledger *ledger = group->tracking ? group->ledgers->pdata[0] : NULL;

        if (ledger && ledger->operation->role == ROLE_STEP)
            return group->tracking;
    }
    return NULL;
}

struct unseen governor__settle(struct group *group)
{
    const struct group_state *state = state_of(group);
    struct unseen unseen = group->unseen;

    if (group->governor->is_cut)
        return unseen;
    if (group->phase == PHASE_STEADY)
        book_steady(group);
    else if (is_hot(group))
        book_slot(group, &unseen, system__now_ns());
    if (group->phase == PHASE_STEADY && state->tripped)
        unseen.missed = WAS_SPIKE;
    if (group->phase != PHASE_OFF && keeper__gone(group->governor->keeper))
        unseen.blind = "the process that held the uprobes was killed";
    unseen.hidden = unseen.time_ns > 0 ? lookout__hidden(group) : 0;
    if (unseen.hidden > MAX_COUNT_DOUBT)
        unseen.missed = WAS_FLOOD;
    unseen.sliced = group->governor->cut_ns;
    unseen.tracking = group->tracking;
    unseen.steps = tracking_of_steps(group->subject);
    return unseen;
}

void governor__stop(struct group *group)
{
    struct gain sum;

    if (group->phase == PHASE_OFF) {
        g_clear_handle_id(&group->timer, g_source_remove);
        return;
    }
    state_of(group)->close_ns = 0;
    keeper__remove(group->governor->keeper, group->number);
    group->unseen = governor__settle(group);
    g_array_unref(take_gains(group, &sum)); /* those of a burst that was cut off */
    set_phase(group, PHASE_OFF);
}

void governor__reset(struct group *group)
{
    governor__stop(group);
    for (unsigned i = 0; i < group->ledgers->len; i++)
        ledger__reset(group->ledgers->pdata[i]);
    lookout__forget(group);
    group->unseen = (struct unseen){0};
    group->was_hot = false;
    group->bursts = group->retry_ns = 0;
}

void governor__retry(struct group *group)
{
    if (!group->retry_ns || system__now_ns() < group->retry_ns || !can_be_placed(group))
        return;
    group->bursts = group->retry_ns = 0;
    group->cool_needed = COOL_BURSTS;
    if (group->tracking)
        tracking__reset(group->tracking);
    go_steady(group);
}

void governor__cut(struct group *group)
{
    group->unseen = governor__settle(group);
    if (!is_hot(group))
        return;
    group->slot.booked_ns = system__now_ns();
    if (group->tracking)
        group->slot.gauges = *gauges__last_read(group->subject->gauges);
    if (group->is_new)
        group->unseen.missed = WAS_SPIKE;
}

void governor__next(struct group *group)
{
    struct unseen last = group->unseen;
    bool is_out = group->phase == PHASE_OFF;

    for (unsigned i = 0; i < group->ledgers->len; i++)
        ledger__next(group->ledgers->pdata[i]);
    if (is_hot(group) && group->witness)
        witness__next(group->witness);
    else
        lookout__forget(group);
    group->unseen = (struct unseen){
        .saturated = last.saturated && is_hot(group),
        .missed = (is_out && group->timer) || !link_of(group).multi ? last.missed : NULL,
        .blind = is_out ? last.blind : NULL,
    };
    group->was_hot = is_hot(group) || group->unseen.blind;
}
