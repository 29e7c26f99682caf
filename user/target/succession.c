/* Chooses when to look at a new process, and when at all of them. */
#include "target/succession.h"

#include <errno.h>

#include "base/system.h"

/*
 * A new process may take a while to become the service: to end its exec, drop its privileges or set
 * its title. So it is looked at again whenever its age has grown this many times, up to a limit.
 */
#define AGE_GROWTH 2
#define SETTLED_NS (10 * NS_PER_SECOND)
/* Searches of /proc find what that has missed, or what nothing announces. */
#define SEARCH_MS 10000
#define DEAF_SEARCH_MS 2000
#define DEAF_VACANT_SEARCH_MS 100

struct candidate {
    pid_t pid;
    uint64_t born_ns, due_ns;
};

struct succession {
    struct instances *instances;
    bool hears_of_births;
    void (*on_successor)(void *context, pid_t pid);
    void *context;
    GQueue candidates; /* in the order of their births */
    unsigned look_timer, search_timer;
};

static gboolean on_look(void *context);

static void look_in(struct succession *succession, unsigned ms)
{
    g_clear_handle_id(&succession->look_timer, g_source_remove);
    succession->look_timer = g_timeout_add(ms, on_look, succession);
}

/* False once the candidate needs no further look. */
static bool look_at(struct succession *succession, struct candidate *candidate, uint64_t now)
{
    uint64_t age_ns = now - candidate->born_ns;

    if (candidate->due_ns > now)
        return true;
    candidate->due_ns = now + MAX(age_ns * (AGE_GROWTH - 1), NS_PER_MS);
    return instances__consider(succession->instances, candidate->pid) && age_ns < SETTLED_NS;
}

static gboolean on_look(void *context)
{
    struct succession *succession = context;
    uint64_t next_ns = UINT64_MAX;

    succession->look_timer = 0;
    for (GList *link = succession->candidates.head, *next; link; link = next) {
        struct candidate *candidate = link->data;
        bool stays = look_at(succession, candidate, system__now_ns());

        next = link->next;
        if (stays) {
            next_ns = MIN(next_ns, candidate->due_ns);
        } else {
            g_free(candidate);
            g_queue_delete_link(&succession->candidates, link);
        }
    }
    if (next_ns != UINT64_MAX)
        look_in(succession, (next_ns - MIN(next_ns, system__now_ns())) / NS_PER_MS + 1);
    return G_SOURCE_REMOVE;
}

void succession__birth(struct succession *succession, pid_t pid, bool exec)
{
    const struct candidate candidate = {pid, system__now_ns(), 0};

    if (!exec && !instances__follow_a_fork(succession->instances))
        return;
    g_queue_push_tail(&succession->candidates, g_memdup2(&candidate, sizeof candidate));
    look_in(succession, 0);
}

static gboolean on_search(void *context);

static void plan_search(struct succession *succession)
{
    bool vacant = instances__have_vacancy(succession->instances);

    g_clear_handle_id(&succession->search_timer, g_source_remove);
    if (!succession->hears_of_births)
        succession->search_timer =
            g_timeout_add(vacant ? DEAF_VACANT_SEARCH_MS : DEAF_SEARCH_MS, on_search, succession);
    else if (vacant)
        succession->search_timer = g_timeout_add(SEARCH_MS, on_search, succession);
}

static gboolean on_search(void *context)
{
    struct succession *succession = context;

    succession->search_timer = 0;
    if (!succession->hears_of_births || instances__have_vacancy(succession->instances))
        instances__consider_all(succession->instances);
    plan_search(succession);
    return G_SOURCE_REMOVE;
}

static void on_vacancy(void *context)
{
    plan_search(context);
}

static void hand_on(void *context, pid_t pid)
{
    const struct succession *succession = context;

    succession->on_successor(succession->context, pid);
}

struct succession *succession__new(const pid_t *pids, size_t count, bool hears_of_births,
                                   void (*on_successor)(void *context, pid_t pid), void *context,
                                   GError **error)
{
    struct succession *succession = g_new(struct succession, 1);

    *succession = (struct succession){
        .instances = instances__new(&(struct instances_options){on_vacancy, hand_on, succession}),
        .hears_of_births = hears_of_births,
        .on_successor = on_successor,
        .context = context,
    };
    for (size_t i = 0; i < count; i++) {
        if (!instances__follow(succession->instances, pids[i])) {
            error__set(error, ESRCH,
                       "cannot read the program and the command line of process %d, by which its "
                       "successor is known; check that it runs, or use --cgroup",
                       pids[i]);
            succession__free(succession);
            return NULL;
        }
        succession__birth(succession, pids[i], true);
    }
    instances__consider_all(succession->instances);
    plan_search(succession);
    return succession;
}

void succession__free(struct succession *succession)
{
    if (!succession)
        return;
    g_clear_handle_id(&succession->look_timer, g_source_remove);
    g_clear_handle_id(&succession->search_timer, g_source_remove);
    g_queue_clear_full(&succession->candidates, g_free);
    instances__free(succession->instances);
    g_free(succession);
}
