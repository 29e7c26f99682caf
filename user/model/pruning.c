/* Chooses the threads to merge, and how hard to fold stacks. */
#include "model/pruning.h"

#include "base/system.h"

#define THREADS_BETWEEN_MERGES 256
#define EXITED_THREADS_KEPT 128
#define MERGED_NAMES_KEPT 512
#define NAMES_PER_THREAD 64
/* More than any stack has. */
#define ALL_FRAMES (1U << 16)

/* What the busier threads have taken up. */
struct ranking {
    unsigned exited;
    GHashTable *names;        /* of the merged threads */
    GHashTable *names_by_tid; /* how many each living thread has had */
};

static int busiest_first(const void *left, const void *right)
{
    const struct ranked_thread *a = left, *b = right;

    return (a->samples < b->samples) - (a->samples > b->samples)
               ?: (a->waited_ns < b->waited_ns) - (a->waited_ns > b->waited_ns);
}

static void rank_living(struct ranking *ranking, struct thread *thread)
{
    void *tid = GINT_TO_POINTER(thread->tid);
    unsigned names = GPOINTER_TO_UINT(g_hash_table_lookup(ranking->names_by_tid, tid)) + 1;

    g_hash_table_insert(ranking->names_by_tid, tid, GUINT_TO_POINTER(names));
    if (names > NAMES_PER_THREAD)
        thread->name = thread->process_name = OTHER_THREADS;
}

static void rank_exited(struct ranking *ranking, struct thread *thread)
{
    g_autofree char *name = NULL;

    if (thread->tid && ++ranking->exited <= EXITED_THREADS_KEPT)
        return;
    thread->tid = 0;
    if (system__is_gone(thread->pid))
        thread->pid = 0;
    name = g_strdup_printf("%d/%s/%s/%s", thread->pid, thread->process_name, thread->name,
                           thread->cgroup ?: "");
    if (g_hash_table_size(ranking->names) < MERGED_NAMES_KEPT) {
        g_hash_table_add(ranking->names, g_steal_pointer(&name));
    } else if (!g_hash_table_contains(ranking->names, name)) {
        thread->name = OTHER_THREADS;
        if (thread->pid)
            return;
        thread->process_name = OTHER_THREADS;
        if (thread->cgroup)
            thread->cgroup = OTHER_THREADS;
    }
}

void pruning__rank_threads(const GList *threads)
{
    g_autoptr(GList) sorted = g_list_sort(g_list_copy((GList *)threads), busiest_first);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names_by_tid = g_hash_table_new(NULL, NULL);
    struct ranking ranking = {.names = names, .names_by_tid = names_by_tid};

    for (const GList *item = sorted; item; item = item->next) {
        struct thread *thread = &((struct ranked_thread *)item->data)->thread;

        (system__is_gone(thread->tid) ? rank_exited : rank_living)(&ranking, thread);
    }
}

bool pruning__threads_due(const struct bounds *bounds, struct stacks_size size)
{
    /* A merge goes through all stacks, so where those are many it waits for more threads. */
    return size.threads >= bounds->threads_merged + MAX(THREADS_BETWEEN_MERGES, size.stacks / 64);
}

static bool is_over(const struct bounds *bounds, struct stacks_size size, double share)
{
    return size.stacks > share * bounds->stacks || size.frames > share * bounds->frames;
}

void pruning__fold(struct bounds *bounds, const struct folder *folder, void *store)
{
    const double goal = 0.75;

    if (!is_over(bounds, folder->measure(store), 1))
        return;
    for (size_t severity = 1;
         severity <= ALL_FRAMES && is_over(bounds, folder->measure(store), goal); severity *= 2)
        folder->fold(store, severity);
    /* Each living thread needs a stack on each CPU, and folding again would not change that. */
    if (is_over(bounds, folder->measure(store), goal))
        bounds->stacks = MAX(bounds->stacks, 2 * folder->measure(store).stacks);
}
