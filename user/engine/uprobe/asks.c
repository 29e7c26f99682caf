/* The user-space half of bpf/asks.h. */
#include "engine/uprobe/asks.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "ask_types.h"
#include "base/system.h"
#include "engine/uprobe/latency.h"

struct step {
    struct place_key key;
    uint32_t type;
    bool published;
};

struct waiting {
    uint64_t count, longest_ns;
};

struct asks {
    GPtrArray *types; /* struct operation, by the number that the probes know it by */
    GArray *steps;
    struct waiting waiting[MAX_TYPES];
    /* Why some of each went unseen, or NULL. */
    const char *missed_asks, *missed_timeouts, *missed_panics;
    /* As last fetched, and at the start of the slice. The arrays are of struct type_account. */
    struct reading {
        GArray *accounts;
        GHashTable *askers; /* struct place_key, as GBytes -> struct asker */
    } fetched, start;
};

static struct reading reading__new(void)
{
    return (struct reading){
        g_array_new(false, true, sizeof(struct type_account)),
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free)};
}

static void reading__replace(struct reading *reading, struct reading with)
{
    g_array_unref(reading->accounts);
    g_hash_table_unref(reading->askers);
    *reading = with;
}

struct asks *asks__new(void)
{
    struct asks *asks = g_new0(struct asks, 1);

    asks->types = g_ptr_array_new();
    g_ptr_array_add(asks->types, NULL);
    asks->steps = g_array_new(false, false, sizeof(struct step));
    asks->fetched = reading__new();
    asks->start = reading__new();
    return asks;
}

void asks__free(struct asks *asks)
{
    if (!asks)
        return;
    g_ptr_array_unref(asks->types);
    g_array_unref(asks->steps);
    reading__replace(&asks->fetched, (struct reading){0});
    reading__replace(&asks->start, (struct reading){0});
    g_free(asks);
}

void asks__add_types(struct asks *asks, const struct probe_request *request)
{
    const GArray *types = request->plan->actor_types;

    for (unsigned i = 0; i < types->len; i++) {
        const struct actor_type *type = &g_array_index(types, struct actor_type, i);
        struct step step = {.key = {type->step + request->bias, request->pid}};

        if (!g_ptr_array_find(asks->types, type->operation, NULL) && asks->types->len < MAX_TYPES)
            g_ptr_array_add(asks->types, (void *)type->operation);
        if (g_ptr_array_find(asks->types, type->operation, &step.type))
            g_array_append_val(asks->steps, step);
    }
}

void asks__publish(struct asks *asks, const struct programs *programs)
{
    for (unsigned i = asks->steps->len; i-- > 0;) {
        struct step *step = &g_array_index(asks->steps, struct step, i);

        if (step->published)
            break;
        bpf_map_update_elem(programs->steps, &step->key, &step->type, BPF_ANY);
        step->published = true;
    }
}

void asks__miss(struct asks *asks, const struct plan *plan, const char *why)
{
    for (unsigned i = 0; i < plan->watches->len; i++) {
        if (g_array_index(plan->watches, struct watch, i).kind == WATCH_PANIC)
            asks->missed_panics = why;
        else
            asks->missed_asks = asks->missed_timeouts = why;
    }
}

/* The keys that a map has now. */
static GArray *keys_of(int map)
{
    GArray *keys = g_array_new(false, false, sizeof(struct place_key));
    struct place_key key;

    /* Deletions make the walk start over, so it needs a bound and may repeat a key. */
    for (const void *last = NULL;
         keys->len < 2 * MAX_OPEN_ASKS && bpf_map_get_next_key(map, last, &key) == 0; last = &key)
        g_array_append_val(keys, key);
    return keys;
}

static void book_waiting(struct asks *asks, const struct group *group, bool last)
{
    const struct programs *programs = group->governor->programs;
    struct group_state *state = &programs->groups[group->number];
    uint64_t now = system__now_ns();
    struct open_ask ask;

    if (group->phase != PHASE_STEADY || state->tripped)
        return;
    if (last)
        state->close_ns = now;
    g_autoptr(GArray) keys = keys_of(programs->open_asks);

    for (unsigned i = 0; i < keys->len; i++) {
        const struct place_key *key = &g_array_index(keys, struct place_key, i);

        if (bpf_map_lookup_elem(programs->open_asks, key, &ask) || ask.group != group->number ||
            ask.start_ns < state->open_ns || ask.start_ns > now)
            continue;
        struct waiting *waiting = &asks->waiting[ask.type % MAX_TYPES];

        waiting->count++;
        waiting->longest_ns = MAX(waiting->longest_ns, now - ask.start_ns);
        if (last)
            bpf_map_delete_elem(programs->open_asks, key);
    }
}

static const char *why_partial(struct group *group)
{
    struct unseen unseen = governor__settle(group);
    const char *why = unseen.blind ? unseen.blind : unseen.missed;

    for (unsigned i = 0; !why && i < group->ledgers->len; i++)
        why = ((const struct ledger *)group->ledgers->pdata[i])->incomplete;
    return why;
}

void asks__settle(struct asks *asks, const struct subject *subject, bool last)
{
    const char *missed = NULL;
    bool sees_expiry = false;

    for (unsigned i = 0; i < subject->groups->len; i++) {
        struct group *group = subject->groups->pdata[i];

        if (group->purpose == PURPOSE_ASKS) {
            missed = why_partial(group) ?: missed;
            book_waiting(asks, group, last);
        } else if (group->purpose == PURPOSE_TIMEOUTS) {
            sees_expiry = !why_partial(group) && !group->governor->programs->settings->false_expiry;
        } else if (group->purpose == PURPOSE_PANICS) {
            asks->missed_panics = why_partial(group) ?: asks->missed_panics;
        }
    }
    if (missed)
        asks->missed_asks = missed;
    if (missed && !sees_expiry)
        asks->missed_timeouts = missed;
}

void asks__forget(struct asks *asks, const struct programs *programs, pid_t pid)
{
    bool had_steps = false;

    for (unsigned i = asks->steps->len; i-- > 0;) {
        const struct step *step = &g_array_index(asks->steps, struct step, i);

        if (step->key.task != (uint64_t)pid)
            continue;
        if (step->published)
            bpf_map_delete_elem(programs->steps, &step->key);
        had_steps |= step->published;
        g_array_remove_index(asks->steps, i);
    }
    if (had_steps)
        bpf_map_delete_elem(programs->steps, &(struct place_key){.task = pid});
}

void asks__reset(struct asks *asks, const struct programs *programs)
{
    static const struct type_account blank;

    memset(asks->waiting, 0, sizeof(asks->waiting));
    reading__replace(&asks->start, reading__new());
    if (!programs)
        return;
    g_autoptr(GArray) keys = keys_of(programs->askers);

    for (uint32_t type = 0; type < asks->types->len; type++)
        bpf_map_update_elem(programs->type_accounts, &type, &blank, BPF_ANY);
    for (unsigned i = 0; i < keys->len; i++)
        bpf_map_delete_elem(programs->askers, &g_array_index(keys, struct place_key, i));
}

void asks__fetch(struct asks *asks, const struct programs *programs)
{
    g_autoptr(GArray) keys = programs ? keys_of(programs->askers) : NULL;
    GArray *accounts;

    reading__replace(&asks->fetched, reading__new());
    accounts = g_array_set_size(asks->fetched.accounts, asks->types->len);
    for (uint32_t type = 0; programs && type < accounts->len; type++)
        bpf_map_lookup_elem(programs->type_accounts, &type,
                            &g_array_index(accounts, struct type_account, type));
    for (unsigned i = 0; programs && i < keys->len; i++) {
        const struct place_key *key = &g_array_index(keys, struct place_key, i);
        struct asker asker;

        if (bpf_map_lookup_elem(programs->askers, key, &asker) == 0)
            g_hash_table_insert(asks->fetched.askers, g_bytes_new(key, sizeof(*key)),
                                g_memdup2(&asker, sizeof(asker)));
    }
}

/* Its map has room for only so many. */
static gboolean drop_if_ended(void *bytes, G_GNUC_UNUSED void *asker, void *programs)
{
    const struct place_key *key = g_bytes_get_data(bytes, NULL);

    return system__is_gone((pid_t)key->task) &&
           bpf_map_delete_elem(((const struct programs *)programs)->askers, key) == 0;
}

void asks__next(struct asks *asks, const struct programs *programs)
{
    memset(asks->waiting, 0, sizeof(asks->waiting));
    g_hash_table_foreach_remove(asks->fetched.askers, drop_if_ended, (void *)programs);
    reading__replace(&asks->start, asks->fetched);
    asks->fetched = reading__new();
    /* Without programs they are missed for good. Otherwise the next cut finds out again. */
    if (programs)
        asks->missed_asks = asks->missed_timeouts = asks->missed_panics = NULL;
}

/* Its longest ask is 0 unless that is longer than all before the slice. */
static struct type_account account_of_slice(const struct asks *asks, uint32_t type)
{
    struct type_account account = g_array_index(asks->fetched.accounts, struct type_account, type);
    const struct type_account *start;

    if (type >= asks->start.accounts->len)
        return account;
    start = &g_array_index(asks->start.accounts, struct type_account, type);
    account.asks -= start->asks;
    account.timeouts -= start->timeouts;
    account.empty -= start->empty;
    account.panics -= start->panics;
    account.timed_out_ns -= start->timed_out_ns;
    if (account.longest_ns == start->longest_ns)
        account.longest_ns = 0;
    timer__subtract(&account.timer, &start->timer);
    return account;
}

/* Adds the timeouts of asks that began unseen. Returns whether any has no type. */
static bool add_askers(const struct asks *asks, struct type_account *accounts)
{
    GHashTableIter iterator;
    bool untyped = false;
    void *key, *value;

    g_hash_table_iter_init(&iterator, asks->fetched.askers);
    while (g_hash_table_iter_next(&iterator, &key, &value)) {
        const struct asker *asker = value, *start = g_hash_table_lookup(asks->start.askers, key);
        uint64_t timeouts = asker->timeouts - (start ? start->timeouts : 0);
        struct type_account *account;

        if (!timeouts || asker->type >= asks->types->len)
            continue;
        account = &accounts[asker->type];
        account->timeouts += timeouts;
        account->timed_out_ns += timeouts * asker->timeout_ns;
        if (account->longest_ns || asker->timeout_ns > latency__longest(&account->timer).high)
            account->longest_ns = MAX(account->longest_ns, asker->timeout_ns);
        untyped |= asker->type == UNKNOWN_TYPE;
    }
    return untyped;
}

static struct figure counted(uint64_t count, const char *missed)
{
    return missed ? figure__at_least((double)count, missed) : figure__exact((double)count);
}

/* A percentile is the middle of a bucket, which may lie past the longest ask. */
static struct figure at_most(struct figure time, double limit)
{
    return figure__estimate(MIN(time.value, limit), MIN(time.low, limit), MIN(time.high, limit));
}

static void read_latency(const struct asks *asks, const struct type_account *account,
                         double doubt_ns, struct ask_profile *out)
{
    struct latency latency = latency__read(&account->timer, 1, doubt_ns);
    struct figure longest = account->longest_ns ? figure__exact((double)account->longest_ns)
                                                : latency__longest(&account->timer);

    if (!latency.calls)
        return;
    out->p50 = at_most(latency.p50, longest.high);
    out->p95 = at_most(latency.p95, longest.high);
    out->p99 = at_most(latency.p99, longest.high);
    memcpy(out->buckets, latency.buckets, sizeof(out->buckets));
    /* Probes that come and go miss the long asks, which weigh the most. */
    out->mean = asks->missed_asks ? figure__absent(asks->missed_asks) : latency.mean;
    out->max = asks->missed_asks
                   ? figure__at_least(longest.low, asks->missed_asks)
                   : figure__estimate(longest.value, MAX(longest.low - doubt_ns, 0), longest.high);
}

void asks__read(const struct asks *asks, const struct programs *programs, struct profile *profile)
{
    g_autofree struct type_account *accounts = g_new(struct type_account, asks->types->len);
    const char *missed_type = NULL;

    for (uint32_t type = 0; type < asks->types->len; type++)
        accounts[type] = account_of_slice(asks, type);
    if (programs && !programs->settings->false_expiry && add_askers(asks, accounts))
        missed_type = "some asks began unseen, so their timeouts are under " UNKNOWN_ACTOR;
    for (uint32_t type = 0; type < asks->types->len; type++) {
        const struct operation *operation = asks->types->pdata[type];
        const struct type_account *account = &accounts[type];
        struct actor_profile *actor = actors__get(
            profile->actors, profile__text(profile, operation ? operation->name : UNKNOWN_ACTOR));

        actor->panics = counted(account->panics, asks->missed_panics);
        actor->asks.count = counted(account->asks, asks->missed_asks);
        actor->asks.empty = counted(account->empty, asks->missed_asks);
        actor->asks.timeouts = counted(account->timeouts, asks->missed_timeouts
                                                              ?: operation ? missed_type
                                                                           : NULL);
        actor->asks.timed_out_ns = (double)account->timed_out_ns;
        actor->asks.waiting = asks->waiting[type].count;
        actor->asks.longest_wait_ns = (double)asks->waiting[type].longest_ns;
        if (programs)
            read_latency(asks, account, 2.0 * (double)programs->settings->trap_ns[0], &actor->asks);
    }
}
