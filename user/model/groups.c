/* Adds up the threads' samples into groups. */
#include "model/groups.h"

struct part {
    const struct thread *thread;
    uint64_t samples;
};

static int compare_threads(const struct thread *a, const struct thread *b, enum grouping grouping)
{
    if (grouping == BY_CGROUP)
        return g_strcmp0(a->cgroup, b->cgroup);
    return a->pid - b->pid
               ?: g_strcmp0(a->process_name, b->process_name)
               ?: grouping == BY_PROCESS ? 0 : a->tid - b->tid ?: g_strcmp0(a->name, b->name);
}

static int more_first(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static gint by_group(gconstpointer left, gconstpointer right, gpointer grouping)
{
    const struct part *a = left, *b = right;

    return compare_threads(a->thread, b->thread, GPOINTER_TO_INT(grouping))
               ?: more_first(a->samples, b->samples);
}

static gint largest_first(gconstpointer left, gconstpointer right)
{
    const struct group_view *a = left, *b = right;

    return more_first(a->samples, b->samples);
}

static GArray *sorted_parts(const struct profile *profile, const GArray *threads,
                            enum grouping grouping)
{
    GArray *parts = g_array_new(false, false, sizeof(struct part));

    for (guint i = 0; i < threads->len; i++) {
        struct part part = {&g_array_index(profile->threads, struct thread, i),
                            g_array_index(threads, struct thread_view, i).samples};

        if (part.samples)
            g_array_append_val(parts, part);
    }
    g_array_sort_with_data(parts, by_group, GINT_TO_POINTER(grouping));
    return parts;
}

GArray *groups__of(const struct profile *profile, const GArray *threads, enum grouping grouping)
{
    g_autoptr(GArray) parts = sorted_parts(profile, threads, grouping);
    GArray *groups = g_array_new(false, true, sizeof(struct group_view));
    struct group_view *group = NULL;
    uint64_t all = 0;

    for (guint i = 0; i < parts->len; i++) {
        const struct part *part = &g_array_index(parts, struct part, i);

        if (!group || compare_threads(group->first, part->thread, grouping) != 0) {
            g_array_set_size(groups, groups->len + 1);
            group = &g_array_index(groups, struct group_view, groups->len - 1);
            group->first = part->thread;
        }
        group->samples += part->samples;
        all += part->samples;
    }
    for (guint i = 0; i < groups->len; i++) {
        group = &g_array_index(groups, struct group_view, i);
        group->share = figure__share(group->samples, all);
        group->weight = profile->event.name
                            ? profile__events(profile, group->samples)
                            : figure__from_events(group->samples, profile->sample_weight_ns);
    }
    g_array_sort(groups, largest_first);
    return groups;
}

bool groups__several_processes(const struct profile *profile)
{
    const struct thread *threads = (const void *)profile->threads->data;

    for (guint i = 1; i < profile->threads->len; i++)
        if (threads[i].pid != threads[0].pid)
            return true;
    return false;
}
