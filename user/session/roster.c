/* Keeps the counted processes that run, and the last of those that have ended. */
#include "session/roster.h"

#include "base/system.h"
#include "target/threads.h"

#define MAX_ENDED 1000

static void member__free(void *pointer)
{
    struct member *member = pointer;

    g_free(member->name);
    g_array_unref(member->requests);
    g_clear_pointer(&member->probed, g_array_unref);
    g_array_unref(member->debts);
    g_free(member);
}

struct roster *roster__new(void)
{
    struct roster *roster = g_new(struct roster, 1);

    *roster = (struct roster){
        .latest = g_hash_table_new(NULL, NULL),
        .shared = g_hash_table_new(NULL, NULL),
        .start_ns = system__now_ns(),
    };
    return roster;
}

void roster__free(struct roster *roster)
{
    if (!roster)
        return;
    g_queue_clear_full(&roster->members, member__free);
    g_hash_table_unref(roster->latest);
    g_hash_table_unref(roster->shared);
    g_free(roster);
}

static struct member *latest(const struct roster *roster, pid_t pid)
{
    return g_hash_table_lookup(roster->latest, GINT_TO_POINTER(pid));
}

static struct member *running(const struct roster *roster, pid_t pid)
{
    struct member *member = latest(roster, pid);

    return member && !member->probed ? member : NULL;
}

static void drop_ended(struct roster *roster, unsigned keep)
{
    for (GList *link = roster->members.head, *next; link && roster->ended > keep; link = next) {
        struct member *member = link->data;

        next = link->next;
        if (!member->probed)
            continue;
        if (latest(roster, member->pid) == member)
            g_hash_table_remove(roster->latest, GINT_TO_POINTER(member->pid));
        member__free(member);
        g_queue_delete_link(&roster->members, link);
        roster->ended--;
        roster->dropped++;
    }
}

void roster__reset(struct roster *roster)
{
    drop_ended(roster, 0);
    for (GList *link = roster->members.head; link; link = link->next)
        ((struct member *)link->data)->joined_ns = 0;
    roster->dropped = roster->joiners = 0;
    roster->start_ns = system__now_ns();
}

static void share(struct roster *roster, const struct plan *plan, bool surely)
{
    g_hash_table_insert(roster->shared, (void *)plan,
                        GINT_TO_POINTER(surely || g_hash_table_contains(roster->shared, plan)));
}

void roster__next(struct roster *roster)
{
    roster__reset(roster);
    g_hash_table_remove_all(roster->shared);
    for (GList *link = roster->members.head; link; link = link->next) {
        const struct member *member = link->data;

        for (unsigned i = 0; i < member->requests->len; i++) {
            struct probe_request *request =
                &g_array_index(member->requests, struct probe_request, i);

            request->late = false;
            share(roster, request->plan, member->has_forked);
        }
    }
}

void roster__add(struct roster *roster, const struct probe_request *request)
{
    struct member *member = running(roster, request->pid);

    if (!member) {
        member = g_new(struct member, 1);
        *member = (struct member){
            .pid = request->pid,
            .name = threads__name(request->pid),
            .requests = g_array_new(false, false, sizeof(*request)),
            .debts = g_array_new(false, true, sizeof(double)),
        };
        g_queue_push_tail(&roster->members, member);
        g_hash_table_insert(roster->latest, GINT_TO_POINTER(member->pid), member);
    }
    g_array_append_val(member->requests, *request);
    share(roster, request->plan, false);
}

void roster__join(struct roster *roster, pid_t pid, uint64_t time_ns)
{
    struct member *member = running(roster, pid);

    if (!member)
        return;
    roster->joiners += !member->joined_ns;
    member->joined_ns = time_ns;
}

bool roster__has_joined(const struct roster *roster, pid_t pid)
{
    const struct member *member = running(roster, pid);

    return member && member->joined_ns;
}

void roster__fork(struct roster *roster, pid_t parent)
{
    struct member *member = latest(roster, parent);

    if (!member)
        return;
    member->has_forked = true;
    for (unsigned i = 0; i < member->requests->len; i++)
        share(roster, g_array_index(member->requests, struct probe_request, i).plan, true);
}

void roster__end(struct roster *roster, pid_t pid, GArray *probed)
{
    running(roster, pid)->probed = probed;
    roster->ended++;
    drop_ended(roster, MAX_ENDED);
}

bool roster__release(struct roster *roster, const struct plan *plan)
{
    for (const GList *link = roster->members.head; link; link = link->next) {
        const GArray *requests = ((const struct member *)link->data)->requests;

        for (unsigned i = 0; i < requests->len; i++)
            if (g_array_index(requests, struct probe_request, i).plan == plan)
                return false;
    }
    g_hash_table_remove(roster->shared, plan);
    return true;
}

bool roster__precedes(const struct roster *roster, pid_t pid, uint64_t time_ns)
{
    const struct member *member = latest(roster, pid);

    return member && time_ns < member->joined_ns;
}
