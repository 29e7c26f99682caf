/* The process tree: folded and pruned for the report, whole for the JSON. */
#include "output/tree.h"

#include <sys/wait.h>

#include "output/json.h"
#include "output/text.h"
#include "output/wording.h"

#define MAX_ROWS 40
#define MAX_INDENT 20
#define COMMAND_WIDTH 60
/* In a tree with more rows, a node with less of both the CPU time and the wall time is cheap. */
#define CHEAP_SHARE 0.01

struct listing {
    const struct process_tree *tree;
    GArray **children; /* for each node, their indexes */
    double least_share;
    struct table *table;
};

static char *status_text(const struct process_node *node)
{
    if (node->has_status && WIFSIGNALED(node->status))
        return g_strdup_printf("signal %d", WTERMSIG(node->status));
    if (node->has_status)
        return g_strdup_printf("%d", WEXITSTATUS(node->status));
    if (node->running)
        return node->count == 1 ? g_strdup("running")
                                : g_strdup_printf("%lu running", node->running);
    if (node->failed)
        return g_strdup_printf("%lu failed", node->failed);
    return g_strdup(node->pid ? "n/a" : "0");
}

static char *name_text(const struct process_node *node)
{
    GString *name = g_string_new(NULL);

    if (node->first_command)
        g_string_printf(name, "%.*s -> ", COMMAND_WIDTH / 2, node->first_command);
    g_string_append(name, node->command ? node->command : node->program);
    if (name->len > COMMAND_WIDTH)
        g_string_append(g_string_truncate(name, COMMAND_WIDTH), "...");
    if (node->subshell)
        g_string_append(name, " (subshell)");
    if (node->count > 1)
        g_string_append_printf(name, " x %lu", node->count);
    return g_string_free(name, false);
}

static void add_time(struct table *table, uint64_t ns)
{
    table__take(table, wording__time(figure__exact(ns)));
}

static void add_row(struct table *table, const struct process_node *node, unsigned depth,
                    bool has_own)
{
    g_autofree char *name = name_text(node);

    add_time(table, node->wall_ns);
    add_time(table, cpu_time__sum(node->total));
    add_time(table, node->total.user_ns);
    add_time(table, node->total.system_ns);
    if (has_own)
        add_time(table, cpu_time__sum(node->own));
    else
        table__add(table, "");
    table__take(table, node->peak_bytes ? g_strdup_printf("%.1fMiB", node->peak_bytes / 0x1p20)
                                        : g_strdup("n/a"));
    table__take(table, status_text(node));
    table__take(table, g_strdup_printf("%*s%s", 2 * MIN(depth, MAX_INDENT), "", name));
}

/* Of the command's CPU time or of its wall time, whichever is more. */
static double share_of(const struct process_tree *tree, uint32_t index)
{
    const struct process_node *root = process_tree__node(tree, 0);
    const struct process_node *node = process_tree__node(tree, index);

    return MAX(cpu_time__sum(node->total) / (cpu_time__sum(root->total) + 1.0),
               node->wall_ns / (root->wall_ns + 1.0));
}

static int by_cpu_time(const void *left, const void *right, void *tree)
{
    uint64_t a = cpu_time__sum(process_tree__node(tree, *(const uint32_t *)left)->total);
    uint64_t b = cpu_time__sum(process_tree__node(tree, *(const uint32_t *)right)->total);

    return (a < b) - (a > b);
}

/* The recursion ends at MAX_INDENT: all that lies deeper is summed up. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void add_rows(const struct listing *listing, uint32_t index, unsigned depth)
{
    GArray *children = listing->children[index];
    struct process_node rest = {.program = "(others)"};

    add_row(listing->table, process_tree__node(listing->tree, index), depth, true);
    g_array_sort_with_data(children, by_cpu_time, (void *)listing->tree);
    for (unsigned i = 0; i < children->len; i++) {
        uint32_t child = g_array_index(children, uint32_t, i);

        if (depth < MAX_INDENT && i < MAX_ROWS &&
            share_of(listing->tree, child) >= listing->least_share)
            add_rows(listing, child, depth + 1);
        else
            process_node__merge(&rest, process_tree__node(listing->tree, child));
    }
    if (rest.count)
        add_row(listing->table, &rest, depth + 1, true);
}

static void add_tree(struct table *table, const struct process_tree *whole)
{
    struct process_tree *tree = process_tree__fold(whole);
    g_autoptr(GPtrArray) children = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    for (uint32_t i = 0; i < tree->nodes->len; i++) {
        g_ptr_array_add(children, g_array_new(false, false, sizeof(uint32_t)));
        if (i)
            g_array_append_val(children->pdata[process_tree__node(tree, i)->parent], i);
    }
    add_rows(&(struct listing){tree, (GArray **)children->pdata,
                               tree->nodes->len > MAX_ROWS ? CHEAP_SHARE : 0, table},
             0, 0);
    process_tree__free(tree);
}

void tree__write(const struct process_tree *tree, FILE *out)
{
    static const char *const headings[] = {"wall", "CPU",  "user",     "system", "own CPU",
                                           "peak", "exit", "<command", NULL};
    struct table *table;

    if (!tree || (tree->nodes->len == 1 && !tree->why_alone))
        return;
    table = table__new(headings);
    if (tree->why_alone)
        add_row(table, process_tree__node(tree, 0), 0, false);
    else
        add_tree(table, tree);
    table__write(table, "Process Tree", out);
    table__free(table);
    if (tree->why_alone)
        text__paragraph(out, "  No tree: ", tree->why_alone);
    if (tree->lost_events)
        fprintf(out, "  %lu events were lost, so these totals are lower bounds\n",
                tree->lost_events);
}

static json_t *integer_if(bool known, uint64_t number)
{
    return known ? json_integer(number) : json_null();
}

static json_t *time_json(struct cpu_time time)
{
    return json_pack("{sI sI}", "user_ns", (json_int_t)time.user_ns, "system_ns",
                     (json_int_t)time.system_ns);
}

static json_t *node_json(const struct process_node *node, bool has_own)
{
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"parent", integer_if(node->parent != NO_PARENT, node->parent)},
        {"pid", integer_if(node->pid, node->pid)},
        {"count", json_integer(node->count)},
        {"program", json__text(node->program)},
        {"command", json__text(node->command)},
        {"first_command", json__text(node->first_command)},
        {"subshell", json_boolean(node->subshell)},
        {"start_ns", json_integer(node->start_ns)},
        {"end_ns", json_integer(node->end_ns)},
        {"wall_ns", json_integer(node->wall_ns)},
        {"own", has_own ? time_json(node->own) : json_null()},
        {"total", time_json(node->total)},
        {"peak_bytes", integer_if(node->peak_bytes, node->peak_bytes)},
        {"exit_code",
         integer_if(node->has_status && WIFEXITED(node->status), WEXITSTATUS(node->status))},
        {"signal",
         integer_if(node->has_status && WIFSIGNALED(node->status), WTERMSIG(node->status))},
        {"failed", json_integer(node->failed)},
        {"running", json_integer(node->running)},
    };
    json_t *object = json_object();

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        json_object_set_new_nocheck(object, fields[i].key, fields[i].value);
    return object;
}

json_t *tree__json(const struct process_tree *tree)
{
    json_t *nodes;

    if (!tree)
        return json_null();
    nodes = json_array();
    for (uint32_t i = 0; i < tree->nodes->len; i++)
        json_array_append_new(nodes, node_json(process_tree__node(tree, i), !tree->why_alone));
    return json_pack("{so sI so}", "why_alone", json__text(tree->why_alone), "lost_events",
                     (json_int_t)tree->lost_events, "nodes", nodes);
}
