/* The uprobe engine: its subjects, and what is left of those that have ended. */
#include "engine/uprobe/prober.h"

#include "base/system.h"
#include "engine/uprobe/asks.h"
#include "engine/uprobe/latency.h"
#include "engine/uprobe/lookout.h"
#include "engine/uprobe/subject.h"

/*
 * A trap leaves the program's branch predictors and caches cold. This share of its cost shows up in
 * samples that look like the program's own.
 */
#define LEAK_SHARE 0.03

/* What is known of one operation. */
struct account {
    struct operation_profile figures;
    double steady_cost_ns;
    bool timing_was_hot;
};

/* Sites that have no probe in one process. */
struct omission {
    pid_t pid;
    const struct operation *operation; /* NULL for those of traffic */
    const char *why;
};

/* What the programs have added up, apart from the tallies. */
struct sums {
    double cost_ns;
    struct timer *timers[MAX_TIMERS]; /* each by CPU; NULL for nothing */
};

struct prober {
    struct prober_options options;
    struct governor *governor; /* NULL until a probe is needed */
    GError *failure;           /* why there is none */
    struct census *census;     /* with options.traffic */
    bool paused, stopped;
    unsigned cpu_count;
    struct asks *asks;
    GPtrArray *subjects;
    GPtrArray *timers;    /* the operation of each */
    GHashTable *ended;    /* struct operation -> struct account, of the subjects that have gone */
    GHashTable *unprobed; /* struct operation -> why some of its sites never had a probe */
    GArray *omissions;    /* those behind `unprobed` whose processes live */
    struct sums start;    /* of the slice */
    struct sums at_cut;
};

static void account__free(void *account)
{
    g_free(((struct account *)account)->figures.cores);
    g_free(account);
}

struct prober *prober__new(const struct prober_options *options)
{
    struct prober *prober = g_new(struct prober, 1);

    *prober = (struct prober){
        .options = *options,
        .census = options->traffic ? census__new(options->attached) : NULL,
        .cpu_count = system__cpu_count(),
        .asks = asks__new(),
        .subjects = g_ptr_array_new_with_free_func((GDestroyNotify)subject__free),
        .timers = g_ptr_array_new(),
        .ended = g_hash_table_new_full(NULL, NULL, NULL, account__free),
        .unprobed = g_hash_table_new(NULL, NULL),
        .omissions = g_array_new(false, false, sizeof(struct omission)),
    };
    return prober;
}

static const struct programs *programs_of(const struct prober *prober)
{
    return prober->governor ? prober->governor->programs : NULL;
}

static void each_group(const struct subject *subject, void (*act)(struct group *group))
{
    for (unsigned i = 0; i < subject->groups->len; i++)
        act(subject->groups->pdata[i]);
}

static void each_group_now(const struct prober *prober, void (*act)(struct group *group))
{
    for (unsigned i = 0; i < prober->subjects->len; i++)
        each_group(prober->subjects->pdata[i], act);
}

static bool is_cut(const struct prober *prober)
{
    return prober->governor && prober->governor->is_cut;
}

static void sync_keeper(const struct prober *prober)
{
    if (prober->governor && !is_cut(prober))
        keeper__sync(prober->governor->keeper);
}

static void sums__replace(struct sums *sums, struct sums with)
{
    for (unsigned i = 0; i < MAX_TIMERS; i++)
        g_free(sums->timers[i]);
    *sums = with;
}

/* Before, the keeper must have nothing in hand that it could open after we have closed it. */
static void each_group_of_all(const struct prober *prober, void (*act)(struct group *group))
{
    sync_keeper(prober);
    each_group_now(prober, act);
    sync_keeper(prober);
}

void prober__free(struct prober *prober)
{
    if (!prober)
        return;
    prober__stop(prober);
    g_ptr_array_unref(prober->subjects);
    census__free(prober->census);
    asks__free(prober->asks);
    governor__free(prober->governor);
    g_clear_error(&prober->failure);
    g_ptr_array_unref(prober->timers);
    g_hash_table_unref(prober->ended);
    g_hash_table_unref(prober->unprobed);
    g_array_unref(prober->omissions);
    sums__replace(&prober->start, (struct sums){0});
    g_free(prober);
}

static void mark_omission(struct prober *prober, const struct omission *omission)
{
    if (omission->operation)
        g_hash_table_insert(prober->unprobed, (void *)omission->operation, (void *)omission->why);
    else
        census__refuse(prober->census, omission->why);
}

static void omit(struct prober *prober, struct omission omission)
{
    const struct omission *last =
        prober->omissions->len
            ? &g_array_index(prober->omissions, struct omission, prober->omissions->len - 1)
            : NULL;

    mark_omission(prober, &omission);
    if (!last || last->pid != omission.pid || last->operation != omission.operation)
        g_array_append_val(prober->omissions, omission);
}

static void mark_unprobed(struct prober *prober, pid_t pid, const GArray *choices, const char *why)
{
    for (unsigned i = 0; i < choices->len; i++) {
        const struct choice *choice = &g_array_index(choices, struct choice, i);

        if (choice->purpose == PURPOSE_TRAFFIC)
            omit(prober, (struct omission){pid, NULL, why});
        else if (purpose__counts(choice->purpose))
            omit(prober, (struct omission){pid, choice->operation, why});
        if (choice->part)
            omit(prober, (struct omission){pid, choice->part, why});
    }
}

void prober__add(struct prober *prober, const struct probe_request *request)
{
    struct subject *subject = subject__new(request);
    g_autoptr(GArray) choices = selection__make(request, subject ? subject->memory : -1);

    if (subject && prober->census)
        census__choose(prober->census, request, subject->memory, choices);
    if (subject && choices->len && !prober->governor && !prober->failure)
        prober->governor = governor__new(&prober->options, &prober->failure);
    asks__add_types(prober->asks, request);
    if (prober->governor)
        asks__publish(prober->asks, prober->governor->programs);
    if (!subject || !choices->len || !prober->governor) {
        if (prober->failure)
            asks__miss(prober->asks, request->plan, prober->failure->message);
        mark_unprobed(prober, request->pid, choices,
                      prober->failure ? prober->failure->message
                                      : "a process ended before it could be probed");
        subject__free(subject);
        return;
    }
    subject__add_groups(subject, prober->governor, choices, prober->timers);
    mark_unprobed(prober, request->pid, subject->unprobed,
                  "there are too many sites for uprobes; narrow --func");
    for (unsigned i = 0; i < subject->groups->len; i++) {
        struct group *group = subject->groups->pdata[i];

        if (group->purpose == PURPOSE_TRAFFIC)
            group->stream =
                census__follow(prober->census, prober->governor->programs, request, group->number);
    }
    g_ptr_array_add(prober->subjects, subject);
    programs__watch_forks(prober->governor->programs, subject->pid, true);
    if (!prober->paused && !prober->stopped)
        each_group(subject, governor__start);
    keeper__sync(prober->governor->keeper);
}

static struct account *account_in(GHashTable *accounts, const struct operation *operation,
                                  unsigned cpu_count)
{
    struct account *account = g_hash_table_lookup(accounts, operation);

    if (!account) {
        account = g_new0(struct account, 1);
        account->figures.cores = g_new0(struct measures, cpu_count);
        g_hash_table_insert(accounts, (void *)operation, account);
    }
    return account;
}

/* Adds all that a subject has seen so far to `accounts`. */
static void add_subject(GHashTable *accounts, const struct subject *subject)
{
    for (unsigned g = 0; g < subject->groups->len; g++) {
        struct group *group = subject->groups->pdata[g];
        struct unseen unseen = governor__settle(group);

        for (unsigned i = 0; i < group->ledgers->len; i++) {
            const struct ledger *ledger = group->ledgers->pdata[i];
            struct account *account = account_in(accounts, ledger->operation, ledger->cpu_count);

            account->steady_cost_ns += ledger__steady_cost_ns(ledger);
            account->timing_was_hot |= group->purpose == PURPOSE_TIME && group->was_hot;
            ledger__read(ledger, &unseen, &account->figures);
        }
    }
}

static void settle_stream(struct group *group)
{
    struct unseen unseen;

    if (!group->stream)
        return;
    unseen = governor__settle(group);
    stream__settle(group->stream, &unseen, ((struct ledger *)group->ledgers->pdata[0])->incomplete);
}

struct traffic *prober__traffic(struct prober *prober)
{
    if (!prober->census)
        return NULL;
    each_group_of_all(prober, settle_stream);
    return census__read(prober->census);
}

void prober__forget(struct prober *prober, pid_t pid)
{
    for (unsigned i = prober->subjects->len; i-- > 0;) {
        const struct subject *subject = prober->subjects->pdata[i];

        if (subject->pid != pid)
            continue;
        keeper__sync(prober->governor->keeper);
        asks__settle(prober->asks, subject, true);
        each_group(subject, governor__stop);
        programs__watch_forks(prober->governor->programs, pid, false);
        add_subject(prober->ended, subject);
        each_group(subject, settle_stream);
        g_ptr_array_remove_index_fast(prober->subjects, i);
    }
    for (unsigned i = prober->omissions->len; i-- > 0;)
        if (g_array_index(prober->omissions, struct omission, i).pid == pid)
            g_array_remove_index_fast(prober->omissions, i);
    if (prober->census)
        census__forget(prober->census, pid);
    asks__forget(prober->asks, programs_of(prober), pid);
}

void prober__pause(struct prober *prober, bool paused)
{
    prober->paused = paused;
    if (prober->census)
        census__pause(prober->census, paused);
    each_group_of_all(prober, paused || prober->stopped ? governor__stop : governor__start);
}

void prober__reset(struct prober *prober)
{
    g_hash_table_remove_all(prober->ended);
    if (!prober->governor)
        return;
    each_group_of_all(prober, governor__reset);
    for (unsigned i = 0; i < prober->timers->len; i++)
        programs__clear(prober->governor->programs, MAP_TIMERS, i);
    programs__clear(prober->governor->programs, MAP_CPUS, 0);
    sums__replace(&prober->start, (struct sums){0});
    asks__reset(prober->asks, prober->governor->programs);
    wake__reset(prober->governor->wake);
    if (prober->census)
        census__reset(prober->census);
    prober__pause(prober, prober->paused);
}

static double read_cost_ns(const struct prober *prober)
{
    return prober->governor ? (double)programs__costs(prober->governor->programs).cost_ns : 0;
}

void prober__cut(struct prober *prober)
{
    struct governor *governor = prober->governor;

    if (!governor)
        return;
    if (!prober->paused && !prober->stopped)
        each_group_of_all(prober, governor__retry);
    governor->cut_ns = system__now_ns();
    each_group_now(prober, governor__cut);
    governor->is_cut = true;
    asks__fetch(prober->asks, governor->programs);
    prober->at_cut = (struct sums){.cost_ns = read_cost_ns(prober)};
    for (unsigned i = 0; i < prober->timers->len; i++)
        prober->at_cut.timers[i] = programs__read(governor->programs, MAP_TIMERS, i);
    wake__cut(governor->wake);
    for (unsigned i = 0; !prober->stopped && i < prober->subjects->len; i++)
        asks__settle(prober->asks, prober->subjects->pdata[i], false);
}

void prober__next(struct prober *prober)
{
    g_hash_table_remove_all(prober->ended);
    g_hash_table_remove_all(prober->unprobed);
    if (prober->census)
        census__next(prober->census);
    for (unsigned i = 0; i < prober->omissions->len; i++)
        mark_omission(prober, &g_array_index(prober->omissions, struct omission, i));
    if (!prober->governor)
        return;
    each_group_now(prober, governor__next);
    sums__replace(&prober->start, prober->at_cut);
    asks__next(prober->asks, prober->governor->programs);
    wake__reset(prober->governor->wake);
    prober->governor->is_cut = false;
}

void prober__stop(struct prober *prober)
{
    sync_keeper(prober);
    for (unsigned i = 0; !prober->stopped && i < prober->subjects->len; i++)
        asks__settle(prober->asks, prober->subjects->pdata[i], true);
    prober->stopped = true;
    if (prober->census)
        census__stop(prober->census);
    each_group_of_all(prober, governor__stop);
}

enum sample_verdict prober__judge(struct prober *prober, const struct sample *sample)
{
    enum sample_verdict verdict =
        prober->governor ? wake__judge(prober->governor->wake, sample) : SAMPLE_KEEP;

    if (prober->governor && verdict == SAMPLE_KEEP && sample->activity == ACTIVITY_RUNNING)
        lookout__add_sample(prober->governor, sample);
    return verdict;
}

uint64_t prober__disturbed_ns(const struct prober *prober)
{
    return prober->governor ? wake__disturbed_ns(prober->governor->wake) : 0;
}

double prober__cost_ns(const struct prober *prober)
{
    return (is_cut(prober) ? prober->at_cut.cost_ns : read_cost_ns(prober)) - prober->start.cost_ns;
}

static void add_counts(struct measures *sum, const struct measures *part)
{
    sum->count = figure__add(sum->count, part->count);
    sum->misses = figure__add(sum->misses, part->misses);
}

static void read_accounts(const struct prober *prober, GHashTable *accounts,
                          struct operation_profile *const *out, double *leak_ns, bool *was_hot)
{
    GHashTableIter iterator;
    void *key, *value;

    g_hash_table_iter_init(&iterator, accounts);
    while (g_hash_table_iter_next(&iterator, &key, &value)) {
        unsigned id = ((const struct operation *)key)->id;
        const struct account *account = value;

        add_counts(&out[id]->total, &account->figures.total);
        for (unsigned cpu = 0; cpu < prober->cpu_count; cpu++)
            add_counts(&out[id]->cores[cpu], &account->figures.cores[cpu]);
        out[id]->count_methods |= account->figures.count_methods;
        leak_ns[id] += account->steady_cost_ns * LEAK_SHARE;
        was_hot[id] |= account->timing_was_hot;
    }
}

/* One for each CPU. The caller frees them. */
static struct timer *timers_of_slice(const struct prober *prober, unsigned timer)
{
    struct timer *timers =
        is_cut(prober)
            ? g_memdup2(prober->at_cut.timers[timer], prober->cpu_count * sizeof(*timers))
            : programs__read(prober->governor->programs, MAP_TIMERS, timer);

    for (unsigned cpu = 0; prober->start.timers[timer] && cpu < prober->cpu_count; cpu++)
        timer__subtract(&timers[cpu], &prober->start.timers[timer][cpu]);
    return timers;
}

static void read_timer(const struct prober *prober, unsigned timer, bool was_hot,
                       struct operation_profile *out)
{
    const struct programs *programs = prober->governor->programs;
    g_autofree struct timer *timers = timers_of_slice(prober, timer);
    /* A cold trap can cost twice the warm one that was calibrated. */
    double doubt_ns = programs->settings->trap_ns[0];
    struct latency latency = latency__read(timers, prober->cpu_count, doubt_ns);

    if (latency.mean.value < programs->settings->shortest_ns)
        return;
    out->latency = latency;
    if (!was_hot)
        latency__read_cycles(timers, prober->cpu_count, doubt_ns, out);
}

void prober__read(struct prober *prober, struct operation_profile *const *out, unsigned count,
                  double *leak_ns)
{
    g_autoptr(GHashTable) current = g_hash_table_new_full(NULL, NULL, NULL, account__free);
    g_autofree bool *was_hot = g_new0(bool, count);
    GHashTableIter iterator;
    void *operation, *why;

    sync_keeper(prober);
    for (unsigned i = 0; i < prober->subjects->len; i++)
        add_subject(current, prober->subjects->pdata[i]);
    read_accounts(prober, current, out, leak_ns, was_hot);
    read_accounts(prober, prober->ended, out, leak_ns, was_hot);

    for (unsigned timer = 0; prober->governor && timer < prober->timers->len; timer++) {
        unsigned id = ((const struct operation *)prober->timers->pdata[timer])->id;

        read_timer(prober, timer, was_hot[id], out[id]);
    }
    g_hash_table_iter_init(&iterator, prober->unprobed);
    while (g_hash_table_iter_next(&iterator, &operation, &why))
        profile__mark_incomplete(out[((const struct operation *)operation)->id], prober->cpu_count,
                                 false, why);
}

void prober__read_process(struct prober *prober, pid_t pid, struct measures *totals)
{
    g_autoptr(GHashTable) accounts = g_hash_table_new_full(NULL, NULL, NULL, account__free);
    GHashTableIter iterator;
    void *key, *value;

    for (unsigned i = 0; i < prober->subjects->len; i++) {
        if (((const struct subject *)prober->subjects->pdata[i])->pid != pid)
            continue;
        sync_keeper(prober);
        add_subject(accounts, prober->subjects->pdata[i]);
    }
    g_hash_table_iter_init(&iterator, accounts);
    while (g_hash_table_iter_next(&iterator, &key, &value))
        add_counts(&totals[((const struct operation *)key)->id],
                   &((const struct account *)value)->figures.total);
    /* A process with no account of such an operation may be the one that it was marked for. */
    g_hash_table_iter_init(&iterator, prober->unprobed);
    while (g_hash_table_iter_next(&iterator, &key, &value))
        if (!g_hash_table_contains(accounts, key))
            add_counts(&totals[((const struct operation *)key)->id],
                       &(struct measures){.count = figure__absent(value),
                                          .misses = figure__absent(value)});
}

void prober__read_asks(const struct prober *prober, struct profile *profile)
{
    if (!is_cut(prober))
        asks__fetch(prober->asks, programs_of(prober));
    asks__read(prober->asks, programs_of(prober), profile);
}
