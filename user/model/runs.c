/* Takes the figures of one run from its profile. */
#include "model/runs.h"

#include <sys/wait.h>

#include "model/functions.h"
#include "model/measures.h"

/* A function below this share of a run is taken as 0 there. It bounds a run's values. */
#define LEAST_SHARE 0.001

void runs__add(struct profile *profile, enum metric metric, const char *name, struct figure value)
{
    struct run_value entry = {metric, profile__text(profile, name), value};

    g_array_append_val(profile->runs, entry);
}

char *runs__describe_status(int status)
{
    return WIFSIGNALED(status) ? g_strdup_printf("was ended by signal %d", WTERMSIG(status))
                               : g_strdup_printf("exited with status %d", WEXITSTATUS(status));
}

static void add_command(struct profile *into, const struct profile *from)
{
    const struct process_tree *tree = from->tree;
    const struct process_node *root = process_tree__node(tree, 0);
    const char *lost = "events of the process tree were lost";
    double cpu_ns = cpu_time__sum(root->total);
    uint64_t peak = 0;

    for (guint i = 0; i < tree->nodes->len; i++)
        peak = MAX(peak, process_tree__node(tree, i)->peak_bytes);
    runs__add(into, METRIC_WALL, NULL, figure__exact(MAX(root->wall_ns - from->held_ns, 0)));
    runs__add(into, METRIC_CPU, NULL,
              tree->lost_events ? figure__at_least(cpu_ns, lost) : figure__exact(cpu_ns));
    runs__add(into, METRIC_PEAK, NULL,
              peak ? figure__exact(peak) : figure__absent("the kernel did not tell"));
    if (root->has_status && root->status) {
        g_autofree char *how = runs__describe_status(root->status);

        runs__add(into, METRIC_FAILED, how, figure__exact(1));
    }
}

static void add_operations(struct profile *into, const struct profile *from)
{
    for (guint i = 0; i < from->operations->len; i++) {
        const struct operation_profile *operation = from->operations->pdata[i];

        if (operation->role == ROLE_ANY_SEND || measures__never_ran(&operation->total))
            continue;
        runs__add(into, METRIC_COUNT, operation->name, operation->total.count);
        runs__add(into, METRIC_CYCLES, operation->name, measures__average(&operation->total));
    }
}

static void add_functions(struct profile *into, const struct profile *from, bool whole)
{
    g_autoptr(GArray) functions = functions__of(from);

    for (guint i = 0; i < functions->len; i++) {
        const struct function_profile *function =
            &g_array_index(functions, struct function_profile, i);
        g_autofree char *name = NULL;

        if (!figure__known(function->self_ns) || function->self_share.value < LEAST_SHARE)
            continue;
        name = g_strconcat(function->name, function->kernel ? " [k]" : "", NULL);
        if (whole)
            runs__add(into, METRIC_FUNCTION, name, function->self_ns);
        else if (from->seconds > 0)
            runs__add(into, METRIC_LOAD, name, figure__scale(function->self_ns, 1 / from->seconds));
    }
}

void runs__append(struct profile *into, const struct profile *from)
{
    bool whole =
        from->tree && from->tree->nodes->len && process_tree__node(from->tree, 0)->has_status;

    if (from->runs->len) {
        for (guint i = 0; i < from->runs->len; i++) {
            const struct run_value *entry = &g_array_index(from->runs, struct run_value, i);

            runs__add(into, entry->metric, entry->name, entry->value);
        }
        return;
    }
    runs__add(into, METRIC_RUN, NULL, figure__exact(1));
    if (whole)
        add_command(into, from);
    add_operations(into, from);
    add_functions(into, from, whole);
}
