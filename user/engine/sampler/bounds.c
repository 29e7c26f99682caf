/* Merges exited threads and folds rare stacks, so that a long run needs no more memory. */
#include "engine/sampler/bounds.h"

struct folding {
    struct stacks *stacks;
    size_t severity; /* stacks of up to this many samples lose this many frames */
    uint64_t samples;
};

static void add_candidate(const struct sampled_stack *stack, void *candidates)
{
    const struct sampled_thread *thread = stack->thread;
    struct ranked_thread *candidate = g_hash_table_lookup(candidates, thread);

    if (!candidate) {
        candidate = g_new0(struct ranked_thread, 1);
        candidate->thread = (struct thread){thread->pid, thread->tid, thread->process_name,
                                            thread->name, thread->cgroup};
        g_hash_table_insert(candidates, (void *)stack->thread, candidate);
    }
    candidate->samples += stack->samples;
    candidate->waited_ns += stack->waited.ns;
}

static bool merge(const struct sampled_stack *stack, struct sampled_thread *thread, GArray *path,
                  void *candidates)
{
    const struct ranked_thread *candidate = g_hash_table_lookup(candidates, stack->thread);
    const struct thread *becomes = &candidate->thread;

    if (becomes->pid == thread->pid && becomes->tid == thread->tid && becomes->name == thread->name)
        return false;
    *thread = (struct sampled_thread){
        becomes->pid,          becomes->tid,    (char *)becomes->process_name,
        (char *)becomes->name, becomes->cgroup, thread->uncounted};
    stacks__copy_path(stack, 0, path);
    return true;
}

void bounds__merge_threads(struct bounds *bounds, struct stacks *stacks)
{
    g_autoptr(GHashTable) candidates = NULL;
    g_autoptr(GList) threads = NULL;

    if (!pruning__threads_due(bounds, stacks__size(stacks)))
        return;
    candidates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    stacks__each(stacks, add_candidate, candidates);
    threads = g_hash_table_get_values(candidates);
    pruning__rank_threads(threads);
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

static struct stacks_size measure(void *folding)
{
    return stacks__size(((struct folding *)folding)->stacks);
}

static void fold_all(void *context, size_t severity)
{
    struct folding *folding = context;

    folding->severity = severity;
    stacks__rewrite(folding->stacks, fold, folding);
}

uint64_t bounds__fold_stacks(struct bounds *bounds, struct stacks *stacks)
{
    struct folding folding = {.stacks = stacks};

    pruning__fold(bounds, &(struct folder){measure, fold_all}, &folding);
    return folding.samples;
}
