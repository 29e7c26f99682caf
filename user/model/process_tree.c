/* The process tree's storage, sums and folding. */
#include "model/process_tree.h"

#define OTHERS "(others)"

struct process_tree *process_tree__new(void)
{
    struct process_tree *tree = g_new0(struct process_tree, 1);

    tree->nodes = g_array_new(false, false, sizeof(struct process_node));
    tree->texts = g_string_chunk_new(4096);
    tree->groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return tree;
}

struct process_tree *process_tree__copy(const struct process_tree *tree)
{
    struct process_tree *copy = process_tree__new();
    GHashTableIter groups;
    void *key, *index;

    for (uint32_t i = 0; i < tree->nodes->len; i++)
        process_tree__add(copy, process_tree__node(tree, i));
    g_hash_table_iter_init(&groups, tree->groups);
    while (g_hash_table_iter_next(&groups, &key, &index))
        g_hash_table_insert(copy->groups, g_strdup(key), index);
    copy->why_alone = process_tree__text(copy, tree->why_alone);
    copy->lost_events = tree->lost_events;
    return copy;
}

void process_tree__free(struct process_tree *tree)
{
    if (!tree)
        return;
    g_array_unref(tree->nodes);
    g_string_chunk_free(tree->texts);
    g_hash_table_unref(tree->groups);
    g_free(tree);
}

struct process_node *process_tree__node(const struct process_tree *tree, uint32_t index)
{
    return &g_array_index(tree->nodes, struct process_node, index);
}

const char *process_tree__text(struct process_tree *tree, const char *text)
{
    return text ? g_string_chunk_insert_const(tree->texts, text) : NULL;
}

uint32_t process_tree__add(struct process_tree *tree, const struct process_node *node)
{
    struct process_node copy = *node;

    copy.program = process_tree__text(tree, node->program);
    copy.command = process_tree__text(tree, node->command);
    copy.first_command = process_tree__text(tree, node->first_command);
    g_array_append_val(tree->nodes, copy);
    return tree->nodes->len - 1;
}

static char *group_key(const struct process_node *node)
{
    return g_strdup_printf("%u %d %s", node->parent, node->subshell, node->program);
}

uint32_t process_tree__group(struct process_tree *tree, const struct process_node *like,
                             uint32_t limit)
{
    struct process_node group = {
        .parent = like->parent, .program = like->program, .subshell = like->subshell};
    g_autofree char *key = group_key(&group);
    void *index;

    if (tree->nodes->len >= limit && !g_hash_table_contains(tree->groups, key)) {
        group = (struct process_node){.parent = 0, .program = OTHERS};
        g_free(key);
        key = group_key(&group);
    }
    if (!g_hash_table_lookup_extended(tree->groups, key, NULL, &index)) {
        index = GUINT_TO_POINTER(process_tree__add(tree, &group));
        g_hash_table_insert(tree->groups, g_steal_pointer(&key), index);
    }
    return GPOINTER_TO_UINT(index);
}

static void add_time(struct cpu_time *sum, struct cpu_time time)
{
    sum->user_ns += time.user_ns;
    sum->system_ns += time.system_ns;
}

uint64_t cpu_time__sum(struct cpu_time time)
{
    return time.user_ns + time.system_ns;
}

void process_node__merge(struct process_node *group, const struct process_node *node)
{
    if (!node->count)
        return;
    group->start_ns = group->count ? MIN(group->start_ns, node->start_ns) : node->start_ns;
    group->end_ns = MAX(group->end_ns, node->end_ns);
    group->count += node->count;
    group->wall_ns += node->wall_ns;
    add_time(&group->own, node->own);
    add_time(&group->total, node->total);
    group->peak_bytes = MAX(group->peak_bytes, node->peak_bytes);
    group->failed += node->failed;
    group->running += node->running;
}

void process_tree__sum(struct process_tree *tree)
{
    for (uint32_t i = 0; i < tree->nodes->len; i++)
        process_tree__node(tree, i)->total = process_tree__node(tree, i)->own;
    for (uint32_t i = tree->nodes->len; i-- > 1;) {
        const struct process_node *node = process_tree__node(tree, i);

        add_time(&process_tree__node(tree, node->parent)->total, node->total);
    }
}

struct process_tree *process_tree__fold(const struct process_tree *tree)
{
    struct process_tree *folded = process_tree__new();
    g_autofree uint32_t *places = g_new0(uint32_t, tree->nodes->len);

    for (uint32_t i = 0; i < tree->nodes->len; i++) {
        struct process_node node = *process_tree__node(tree, i), *group;

        if (i)
            node.parent = places[node.parent];
        places[i] = process_tree__group(folded, &node, UINT32_MAX);
        group = process_tree__node(folded, places[i]);
        process_node__merge(group, &node);
        if (node.count) { /* one that stays alone keeps what is its own */
            bool alone = group->count == 1;

            group->pid = alone ? node.pid : 0;
            group->command = alone ? process_tree__text(folded, node.command) : NULL;
            group->first_command = alone ? process_tree__text(folded, node.first_command) : NULL;
            group->has_status = alone && node.has_status;
            group->status = node.status;
        }
    }
    process_tree__sum(folded);
    return folded;
}
