/*
 * Keeps the scheduler hook within its budget. That takes a thread, as windows must open and close
 * on time, and the kernel can take 70 ms to attach or detach a program. It stays clear of
 * the fork guard, which could hold it up, and so of all that allocates from GLib's slices.
 */
#include "engine/sampler/lock_waits.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <glib.h>
#include <time.h>

#include "base/system.h"
#include "base/worker.h"
#include "engine/sampler/duty.h"
#include "engine/sampler/lock_windows.h"
#include "engine/sampler/off_cpu.h"
#include "sampler.skel.h"

/* What the hook adds to a switch, and a wait adds to that, by the `off-cpu` benchmark. */
#define SWITCH_COST_NS 200
#define WAIT_COST_NS 1000
#define CHECK_INTERVAL_NS (50 * NS_PER_MS)
/* The thread that ours displaced may hold a lock, so a window opens when that has blown over. */
#define SETTLE_NS 200000
/* A look at every task may take one part in this many of the time. */
#define ENROL_COST_FACTOR 300
/* How long after its time a record may still come. */
#define LATE_NS NS_PER_SECOND
/* A leisurely governor checks and takes turns this many times less often. */
#define LEISURE 6

struct lock_waits {
    struct lock_waits_options options;
    struct sampler_bpf *programs;
    GThread *governor;

    /* The governor's own. */
    struct duty duty;
    struct lock_work *work, *earlier_work; /* by CPU */
    uint64_t booked_ns, hooked_ns, next_enrol_ns;

    GMutex mutex; /* for the rest, and the window that the programs know */
    GCond news;
    bool stopping, has_new_targets;
    struct lock_windows *windows;
    GPtrArray *cut; /* records of the waits that were cut short, oldest first */
    uint64_t cycle_ns, longest_cycle_ns;
};

void lock_waits__prepare(struct sampler_bpf *programs)
{
    struct bpf_program *wanted[] = {programs->progs.on_switch, programs->progs.find_lock_waits};

    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        bpf_program__set_autoload(wanted[i], true);
        bpf_program__set_autoattach(wanted[i], false);
    }
}

static uint64_t own_cpu_ns(void)
{
    return system__clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* With the mutex. Ends the waits in progress at `now`, or where their window ended. */
static void cut_short(struct lock_waits *waits, uint64_t now)
{
    const volatile int *contenders = waits->programs->bss->contenders;
    uint64_t from_ns = waits->programs->bss->lock_waits_from_ns;
    uint64_t until_ns = MIN(now, waits->programs->bss->lock_waits_until_ns);

    __atomic_store_n(&waits->programs->bss->lock_waits_from_ns, MAX(from_ns, now),
                     __ATOMIC_SEQ_CST);
    for (uint32_t slot = 0; slot < SAMPLER_LOCK_SLOTS; slot++) {
        int tid = contenders[slot];
        g_autofree struct sample_record *record = NULL;
        uint64_t since;

        if (tid <= 0 || waits->programs->bss->lock_waits_paused)
            continue;
        record = g_malloc(SAMPLER_LOCK_RECORD);
        if (bpf_map_lookup_elem(bpf_map__fd(waits->programs->maps.lock_records), &slot, record))
            continue;
        since = MAX(record->time_ns, from_ns);
        if (contenders[slot] != tid || since >= until_ns)
            continue;
        record->flags |= record->time_ns < from_ns ? RECORD_BEGAN_EARLIER : 0;
        record->wait =
            (struct wait_record){.blocked_ns = until_ns - since, .weight_ns = until_ns - since};
        record->time_ns = until_ns;
        g_ptr_array_add(waits->cut, g_steal_pointer(&record));
    }
}

static void keep_stack(void *context, const struct sample_record *record)
{
    struct lock_waits *waits = context;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);

    lock_windows__keep_stack(waits->windows,
                             g_memdup2(record, sizeof *record + record->stack_size));
}

static void find_waits(struct lock_waits *waits)
{
    uint64_t cpu_ns = own_cpu_ns();

    off_cpu__list(waits->programs->links.find_lock_waits, keep_stack, waits);
    waits->next_enrol_ns = system__now_ns() + (own_cpu_ns() - cpu_ns) * ENROL_COST_FACTOR;
}

/* False if it is time to stop. */
static bool sleep_until(struct lock_waits *waits, uint64_t time_ns, bool wakes_for_targets)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);

    while (!waits->stopping && !(wakes_for_targets && waits->has_new_targets) &&
           g_cond_wait_until(&waits->news, &waits->mutex, time_ns / 1000 + 1))
        continue;
    return !waits->stopping;
}

static void book_work(struct lock_waits *waits)
{
    uint64_t now = system__now_ns(), most_ns = 0;
    int cpus = libbpf_num_possible_cpus();

    if (!waits->options.budget || bpf_map_lookup_elem(bpf_map__fd(waits->programs->maps.lock_work),
                                                      &(uint32_t){0}, waits->work))
        return;
    for (int cpu = 0; cpu < cpus; cpu++) {
        struct lock_work work = waits->work[cpu], earlier = waits->earlier_work[cpu];

        most_ns = MAX(most_ns, (work.switches - earlier.switches) * SWITCH_COST_NS +
                                   (work.waits - earlier.waits) * WAIT_COST_NS);
        waits->earlier_work[cpu] = work;
    }
    duty__book(&waits->duty, now - waits->booked_ns, now - MAX(waits->hooked_ns, waits->booked_ns),
               most_ns);
    waits->booked_ns = now;
}

static bool hook(struct lock_waits *waits)
{
    memset(waits->programs->bss->contenders, 0, sizeof waits->programs->bss->contenders);
    waits->programs->links.on_switch = bpf_program__attach(waits->programs->progs.on_switch);
    waits->hooked_ns = system__now_ns();
    return waits->programs->links.on_switch;
}

/* The turn's length is 0 for a window that stays open. Returns its start. */
static uint64_t open_window(struct lock_waits *waits, struct turn turn)
{
    uint64_t from_ns;

    g_mutex_lock(&waits->mutex);
    lock_windows__open(waits->windows, system__now_ns(),
                       turn.length_ns ? (double)turn.cycle_ns / turn.length_ns : 1);
    waits->has_new_targets = false;
    g_mutex_unlock(&waits->mutex);
    /* Each wait that is still there afterwards was seen to begin, or has had its stack copied. */
    find_waits(waits);
    g_mutex_lock(&waits->mutex);
    from_ns = system__now_ns() + SETTLE_NS;
    waits->programs->bss->lock_waits_from_ns = from_ns;
    __atomic_store_n(&waits->programs->bss->lock_waits_until_ns,
                     turn.length_ns ? from_ns + turn.length_ns : UINT64_MAX, __ATOMIC_SEQ_CST);
    g_mutex_unlock(&waits->mutex);
    return from_ns;
}

static void close_window(struct lock_waits *waits)
{
    uint64_t now;

    g_mutex_lock(&waits->mutex);
    now = system__now_ns();
    waits->programs->bss->lock_waits_until_ns = MIN(waits->programs->bss->lock_waits_until_ns, now);
    cut_short(waits, now);
    g_mutex_unlock(&waits->mutex);
    book_work(waits);
    g_clear_pointer(&waits->programs->links.on_switch, bpf_link__destroy);
}

static void set_cycle(struct lock_waits *waits, uint64_t cycle_ns)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);

    waits->cycle_ns = cycle_ns;
    waits->longest_cycle_ns = MAX(waits->longest_cycle_ns, cycle_ns);
}

static bool take_new_targets(struct lock_waits *waits)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);
    bool found = waits->has_new_targets;

    waits->has_new_targets = false;
    return found;
}

static unsigned leisure(const struct lock_waits *waits)
{
    return waits->options.leisurely ? LEISURE : 1;
}

/* Leaves the hook in until it costs too much. False if it is time to stop. */
static bool watch_throughout(struct lock_waits *waits)
{
    while (!waits->duty.rationed) {
        uint64_t now = system__now_ns();

        if (!sleep_until(waits, now + CHECK_INTERVAL_NS * leisure(waits),
                         now >= waits->next_enrol_ns))
            return false;
        if (now >= waits->next_enrol_ns && take_new_targets(waits))
            find_waits(waits);
        book_work(waits);
    }
    close_window(waits);
    return true;
}

/* Watches a random part of each cycle, until there is no more need. False if it is time to stop. */
static bool watch_by_turns(struct lock_waits *waits)
{
    uint64_t covered_ns = waits->programs->bss->lock_waits_until_ns, upkeep_ns = 0;

    for (;;) {
        struct turn turn = duty__next_turn(&waits->duty, upkeep_ns, g_random_double());
        uint64_t cpu_ns = own_cpu_ns();
        bool for_good = !waits->duty.rationed;

        set_cycle(waits, turn.cycle_ns);
        if (!sleep_until(waits, covered_ns + (for_good ? 0 : turn.offset_ns), false))
            return false;
        if (!hook(waits)) {
            __atomic_fetch_add(&waits->programs->bss->lost_lock_waits, 1, __ATOMIC_SEQ_CST);
            covered_ns = system__now_ns() + turn.cycle_ns;
            continue;
        }
        if (for_good) {
            open_window(waits, (struct turn){0});
            set_cycle(waits, 0);
            return true;
        }
        /* A window that comes after its cycle, as when aeprof was stopped, stands for the gap. */
        turn.cycle_ns = MAX(turn.cycle_ns, waits->hooked_ns + turn.length_ns - covered_ns);
        set_cycle(waits, turn.cycle_ns);
        if (!sleep_until(waits, open_window(waits, turn) + turn.length_ns, false))
            return false;
        close_window(waits);
        covered_ns += turn.cycle_ns;
        upkeep_ns = (own_cpu_ns() - cpu_ns) * leisure(waits);
    }
}

static void *govern(void *waits)
{
    while (watch_throughout(waits) && watch_by_turns(waits))
        continue;
    return NULL;
}

struct lock_waits *lock_waits__new(const struct lock_waits_options *options)
{
    struct sampler_bpf *programs = options->programs;
    struct lock_waits *waits = g_new0(struct lock_waits, 1);
    int cpus = libbpf_num_possible_cpus();

    waits->options = *options;
    waits->programs = programs;
    programs->bss->lock_waits_until_ns = UINT64_MAX;
    programs->links.find_lock_waits = bpf_program__attach(programs->progs.find_lock_waits);
    if (cpus < 1 || !programs->links.find_lock_waits || !hook(waits)) {
        g_free(waits);
        return NULL;
    }
    waits->duty = duty__new(options->budget);
    waits->work = g_new0(struct lock_work, cpus);
    waits->earlier_work = g_new0(struct lock_work, cpus);
    waits->booked_ns = waits->hooked_ns;
    waits->windows = lock_windows__new();
    lock_windows__open(waits->windows, 0, 1);
    waits->cut = g_ptr_array_new_with_free_func(g_free);
    g_mutex_init(&waits->mutex);
    g_cond_init(&waits->news);
    waits->governor = worker__start("lock-waits", govern, waits);
    return waits;
}

static void tell_governor(struct lock_waits *waits, bool *news)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);

    *news = true;
    g_cond_signal(&waits->news);
}

void lock_waits__stop(struct lock_waits *waits)
{
    tell_governor(waits, &waits->stopping);
    g_clear_pointer(&waits->governor, g_thread_join);
}

void lock_waits__free(struct lock_waits *waits)
{
    if (!waits)
        return;
    lock_waits__stop(waits);
    g_ptr_array_unref(waits->cut);
    lock_windows__free(waits->windows);
    g_cond_clear(&waits->news);
    g_mutex_clear(&waits->mutex);
    g_free(waits->earlier_work);
    g_free(waits->work);
    g_free(waits);
}

void lock_waits__enrol(struct lock_waits *waits)
{
    tell_governor(waits, &waits->has_new_targets);
}

static void hand_on(struct lock_waits *waits, const struct sample_record *record, bool was_cut)
{
    struct waited waited = off_cpu__waited(&record->wait, record->wait.blocked_ns);
    g_autofree struct sample_record *whole = NULL;

    g_mutex_lock(&waits->mutex);
    whole = lock_windows__weigh(waits->windows, record, was_cut, &waited);
    g_mutex_unlock(&waits->mutex);
    /* From its start, so that it cannot overtake the samples that are still in the ring. */
    if (whole && was_cut)
        whole->time_ns -= whole->wait.blocked_ns;
    if (whole)
        waits->options.on_wait(waits->options.context, whole, waited);
}

void lock_waits__deliver(struct lock_waits *waits, const struct sample_record *record)
{
    hand_on(waits, record, false);
}

static struct sample_record *next_cut(struct lock_waits *waits, uint64_t until_ns)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);
    const struct sample_record *oldest = waits->cut->len ? waits->cut->pdata[0] : NULL;

    return oldest && oldest->time_ns <= until_ns ? g_ptr_array_steal_index(waits->cut, 0) : NULL;
}

static void hand_on_cut(struct lock_waits *waits, uint64_t until_ns)
{
    struct sample_record *record;

    while ((record = next_cut(waits, until_ns))) {
        hand_on(waits, record, true);
        g_free(record);
    }
}

void lock_waits__flush(struct lock_waits *waits, uint64_t until_ns)
{
    hand_on_cut(waits, until_ns);
    g_mutex_lock(&waits->mutex);
    lock_windows__prune(waits->windows, MAX(until_ns, LATE_NS) - LATE_NS);
    g_mutex_unlock(&waits->mutex);
}

void lock_waits__cut(struct lock_waits *waits, bool keep)
{
    g_mutex_lock(&waits->mutex);
    cut_short(waits, system__now_ns());
    if (!keep) {
        g_ptr_array_set_size(waits->cut, 0);
        waits->longest_cycle_ns = waits->cycle_ns;
    }
    g_mutex_unlock(&waits->mutex);
    hand_on_cut(waits, UINT64_MAX);
}

void lock_waits__pause(struct lock_waits *waits, bool paused)
{
    if (waits->programs->bss->lock_waits_paused == paused)
        return;
    g_mutex_lock(&waits->mutex);
    cut_short(waits, system__now_ns());
    waits->programs->bss->lock_waits_paused = paused;
    g_mutex_unlock(&waits->mutex);
    hand_on_cut(waits, UINT64_MAX);
}

uint64_t lock_waits__cycle_ns(struct lock_waits *waits)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waits->mutex);

    return waits->longest_cycle_ns;
}
