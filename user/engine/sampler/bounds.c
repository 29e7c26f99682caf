/* Merges exited threads and folds rare stacks, so that a long run needs no more memory. */
#include "engine/sampler/bounds.h"

#include <errno.h>
#include <unistd.h>

#define THREADS_BETWEEN_MERGES 256
#define EXITED_THREADS_KEPT 128
#define MERGED_NAMES_KEPT 512
#define NAMES_PER_THREAD 64
/* More than any stack has. */
#define ALL_FRAMES (1U << 16)

struct candidate {
    const struct sampled_thread *thread;
    uint64_t samples;
    double waited_ns;
    struct sampled_thread becomes;
};

/* What the busier threads have taken up. */
struct ranking {
    unsigned exited;
    GHashTable *names;        /* of the merged threads */
    GHashTable *names_by_tid; /* how many each living thread has had */
};

struct folding {
    struct stacks *stacks;
    size_t severity; /* stacks of up to this many samples lose this many frames */
    uint64_t samples;
};

static bool is_gone(pid_t id)
{
    return !id || (getpgid(id) < 0 && errno == ESRCH);
}

static void add_candidate(const struct sampled_stack *stack, void *candidates)
{
    struct candidate *candidate = g_hash_table_lookup(candidates, stack->thread);

    if (!candidate) {
        candidate = g_new(struct candidate, 1);
        *candidate = (struct candidate){.thread = stack->thread, .becomes = *stack->thread};
        g_hash_table_insert(candidates, (void *)stack->thread, candidate);
    }
    candidate->samples += stack->samples;
    candidate->waited_ns += stack->waited.ns;
}

static int busiest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return (a->samples < b->samples) - (a->samples > b->samples)
               ?: (a->waited_ns < b->waited_ns) - (a->waited_ns > b->waited_ns);
}

static void rank_living(struct ranking *ranking, struct sampled_thread *thread)
{
    void *tid = GINT_TO_POINTER(thread->tid);
    unsigned names = GPOINTER_TO_UINT(g_hash_table_lookup(ranking->names_by_tid, tid)) + 1;

    g_hash_table_insert(ranking->names_by_tid, tid, GUINT_TO_POINTER(names));
    if (names > NAMES_PER_THREAD)
        thread->name = thread->process_name = OTHER_THREADS;
}

static void rank_exited(struct ranking *ranking, struct sampled_thread *thread)
{
    g_autofree char *name = NULL;

    if (thread->tid && ++ranking->exited <= EXITED_THREADS_KEPT)
        return;
    thread->tid = 0;
    if (is_gone(thread->pid))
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

static void rank(GHashTable *candidates)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(candidates), busiest_first);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names_by_tid = g_hash_table_new(NULL, NULL);
    struct ranking ranking = {.names = names, .names_by_tid = names_by_tid};

    for (const GList *item = sorted; item; item = item->next) {
        struct sampled_thread *thread = &((struct candidate *)item->data)->becomes;

        (is_gone(thread->tid) ? rank_exited : rank_living)(&ranking, thread);
    }
}

static bool merge(const struct sampled_stack *stack, struct sampled_thread *thread, GArray *path,
                  void *candidates)
{
    const struct candidate *candidate = g_hash_table_lookup(candidates, stack->thread);
    const struct sampled_thread *becomes = &candidate->becomes;

    if (becomes->pid == thread->pid && becomes->tid == thread->tid && becomes->name == thread->name)
        return false;
    *thread = *becomes;
    stacks__copy_path(stack, 0, path);
    return true;
}

void bounds__merge_threads(struct bounds *bounds, struct stacks *stacks)
{
    /* A merge goes through all stacks, so where those are many it waits for more threads. */
    size_t due = MAX(THREADS_BETWEEN_MERGES, stacks__size(stacks).stacks / 64);
    g_autoptr(GHashTable) candidates = NULL;

    if (stacks__size(stacks).threads < bounds->threads_merged + due)
        return;
    candidates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    stacks__each(stacks, add_candidate, candidates);
    rank(candidates);
    stacks__rewrite(stacks, merge, candidates);
    bounds->threads_merged = stacks__size(stacks).threads;
}

static bool fold(const struct sampled_stack *stack, G_GNUC_UNUSED struct sampled_thread *thread,
                 GArray *path, void *context)
{
    struct folding *folding = context;
    struct location mark;
    bool again;

    if (!stack->depth || stack->samples + stack->waited.count > folding->severity)
        return false;
    mark = stacks__name(folding->stacks, &(struct frame){.name = FOLDED_FRAME});
    again =
        stack->locations[0]->kind == LOCATION_NAMED && stack->locations[0]->address == mark.address;
    if (!again)
        folding->samples += stack->samples;
    g_array_append_val(path, mark);
    stacks__copy_path(stack, folding->severity + again, path);
    return true;
}

static bool is_over(const struct bounds *bounds, const struct stacks *stacks, double share)
{
    struct stacks_size size = stacks__size(stacks);

    return size.stacks > share * bounds->stacks || size.frames > share * bounds->frames;
}

uint64_t bounds__fold_stacks(struct bounds *bounds, struct stacks *stacks)
{
    const double goal = 0.75;
    struct folding folding = {.stacks = stacks, .severity = 1};

    if (!is_over(bounds, stacks, 1))
        return 0;
    for (; folding.severity <= ALL_FRAMES && is_over(bounds, stacks, goal); folding.severity *= 2)
        stacks__rewrite(stacks, fold, &folding);
    /* Each living thread needs a stack on each CPU, and folding again would not change that. */
    if (is_over(bounds, stacks, goal))
        bounds->stacks = MAX(bounds->stacks, 2 * stacks__size(stacks).stacks);
    return folding.samples;
}
