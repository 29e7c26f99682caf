/* Builds the process tree from forks, execs and exits. */
#include "engine/tree/family.h"

#include <unistd.h>

#include "base/system.h"

#define FOLDED UINT32_MAX

/* A process whose last event is still to come. */
struct member {
    uint64_t id;
    uint32_t index; /* of its node, or FOLDED */
    struct process_node node;
    char program[TREE_NAME_SIZE];
    char *command, *first_command;
    bool seen_running;
};

struct family {
    struct process_tree *tree;
    GHashTable *members; /* by id */
    uint32_t limit;
    uint64_t start_ns;
};

static void free_member(void *data)
{
    struct member *member = data;

    g_free(member->command);
    g_free(member->first_command);
    g_free(member);
}

/* The node that its children go under, and that its figures go into. */
static uint32_t place_of(const struct family *family, struct process_tree *tree,
                         const struct member *member)
{
    return member->index == FOLDED ? process_tree__group(tree, &member->node, 2 * family->limit)
                                   : member->index;
}

static void add_member(struct family *family, uint64_t id, struct process_node node)
{
    struct member *member = g_new(struct member, 1);

    *member = (struct member){.id = id, .index = FOLDED, .node = node};
    g_strlcpy(member->program, node.program, sizeof member->program);
    member->node.program = member->program;
    member->node.count = 1;
    member->node.subshell = true;
    if (family->tree->nodes->len < family->limit)
        member->index = process_tree__add(family->tree, &member->node);
    g_hash_table_replace(family->members, &member->id, member);
}

struct family *family__new(uint32_t limit, pid_t root, uint64_t start_ns)
{
    struct family *family = g_new(struct family, 1);

    *family = (struct family){
        .tree = process_tree__new(),
        .members = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_member),
        .limit = limit,
        .start_ns = start_ns,
    };
    add_member(family, TREE_ROOT_ID,
               (struct process_node){.parent = NO_PARENT, .pid = root, .program = ""});
    return family;
}

void family__free(struct family *family)
{
    if (!family)
        return;
    process_tree__free(family->tree);
    g_hash_table_unref(family->members);
    g_free(family);
}

static void on_fork(struct family *family, const struct tree_event *event)
{
    const struct member *parent = g_hash_table_lookup(family->members, &event->fork.parent);

    add_member(family, event->id,
               (struct process_node){
                   .parent = parent ? place_of(family, family->tree, parent) : 0,
                   .pid = event->fork.pid,
                   .program = parent ? parent->program : "",
                   .start_ns = event->time_ns - family->start_ns,
               });
}

char *family__command_line(const char *arguments, size_t full_size)
{
    size_t size = MIN(full_size ? full_size - 1 : 0, TREE_ARGUMENT_BYTES);
    GString *line = g_string_new_len(arguments, size);

    for (size_t i = 0; i < size; i++)
        if (!line->str[i])
            line->str[i] = ' ';
    if (size + 1 < full_size)
        g_string_append(line, "...");
    return g_string_free(line, false);
}

static void on_exec(struct member *member, const struct tree_exec *exec)
{
    g_strlcpy(member->program, exec->name, sizeof member->program);
    member->node.subshell = false;
    if (member->index == FOLDED)
        return;
    if (member->first_command)
        g_free(member->command);
    else
        member->first_command = member->command;
    member->node.first_command = member->first_command;
    member->node.command = member->command = family__command_line(exec->arguments, exec->full_size);
}

static void end_at(const struct family *family, struct process_node *node, uint64_t time_ns)
{
    node->end_ns = MAX(time_ns - family->start_ns, node->start_ns);
    node->wall_ns = node->end_ns - node->start_ns;
}

static void on_end(const struct family *family, struct process_node *node,
                   const struct tree_event *event)
{
    end_at(family, node, event->time_ns);
    node->own = (struct cpu_time){event->end.user_ns, event->end.system_ns};
    node->peak_bytes = event->end.peak_pages * getpagesize();
    node->status = event->end.status;
    node->has_status = true;
    node->failed = node->status != 0;
    node->running = 0;
}

static void book(const struct family *family, struct process_tree *tree,
                 const struct member *member)
{
    uint32_t place = place_of(family, tree, member);
    struct process_node *node = process_tree__node(tree, place);

    if (member->index == FOLDED) {
        process_node__merge(node, &member->node);
        return;
    }
    *node = member->node;
    node->program = process_tree__text(tree, node->program);
    node->command = process_tree__text(tree, node->command);
    node->first_command = process_tree__text(tree, node->first_command);
}

void family__apply(struct family *family, const struct tree_event *event)
{
    struct member *member = g_hash_table_lookup(family->members, &event->id);

    if (event->kind == TREE_FORK)
        on_fork(family, event);
    if (!member)
        return;
    if (event->kind == TREE_EXEC)
        on_exec(member, &event->exec);
    else if (event->kind == TREE_RUNNING)
        member->seen_running = true;
    else if (event->kind != TREE_FORK)
        on_end(family, &member->node, event);
    if (event->kind == TREE_END) {
        book(family, family->tree, member);
        g_hash_table_remove(family->members, &event->id);
    }
}

/* The share of its CPU time that the clock's ticks found it in the kernel. */
static double system_share(pid_t pid)
{
    uint64_t fields[STAT_FIELDS];

    if (!system__stat(pid, fields) || !fields[STAT_SYSTEM_TICKS])
        return 0;
    return (double)fields[STAT_SYSTEM_TICKS] /
           (fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS]);
}

void family__read_running(struct process_node *node, pid_t pid)
{
    long peak_kib = system__status_number(pid, "VmHWM");
    uint64_t total = system__cpu_ns(pid);

    node->running = 1;
    node->peak_bytes = MAX(peak_kib, 0) * 1024;
    if (!total)
        return;
    node->own.system_ns = total * system_share(pid);
    node->own.user_ns = total - node->own.system_ns;
}

struct process_tree *family__tree(struct family *family, uint64_t now_ns)
{
    struct process_tree *tree = process_tree__copy(family->tree);
    g_autoptr(GList) members = g_hash_table_get_values(family->members);

    for (const GList *item = members; item; item = item->next) {
        struct member *member = item->data;

        if (!member->node.has_status) {
            end_at(family, &member->node, member->seen_running ? now_ns : family->start_ns);
            if (member->seen_running)
                family__read_running(&member->node, member->node.pid);
        }
        member->seen_running = false;
        book(family, tree, member);
    }
    process_tree__sum(tree);
    return tree;
}
