/* The report's tables of processes, threads and cgroups, and of each process's operations. */
#include "output/groups.h"

#include "model/groups.h"
#include "output/text.h"
#include "output/wording.h"

#define LARGEST_GROUPS 15
#define MAX_COUNT_ROWS 60

static char *id_text(bool wanted, pid_t id)
{
    return wanted && id > 0 ? g_strdup_printf("%d", id) : NULL;
}

static void add_group_row(struct table *table, const struct profile *profile,
                          const struct group_view *group, enum grouping grouping, bool with_cgroup)
{
    const struct thread *thread = group->first;

    table__take(table, wording__percent(group->share));
    table__take(table, profile->event.name ? wording__number(group->weight, 0, "")
                                           : wording__time(group->weight));
    table__take(table, id_text(grouping != BY_CGROUP, thread->pid));
    table__take(table, id_text(grouping == BY_THREAD, thread->tid));
    table__add(table, grouping != BY_CGROUP ? thread->process_name : "");
    table__add(table, grouping == BY_THREAD ? thread->name : "");
    table__add(table, !with_cgroup ? "" : thread->cgroup ?: "[unknown]");
}

static void write_rest(unsigned count, unsigned shown, FILE *out)
{
    if (count > shown)
        fprintf(out, "  and %u more, which --json lists\n", count - shown);
}

static void write_groups(const struct profile *profile, const GArray *groups,
                         enum grouping grouping, bool with_cgroup, FILE *out)
{
    static const char *const titles[] = {
        [BY_PROCESS] = "By Process", [BY_THREAD] = "By Thread", [BY_CGROUP] = "By Cgroup"};
    const char *const headings[] = {
        "share", profile->event.name ?: "CPU", "PID", "TID", "<process", "<thread", "<cgroup",
        NULL};
    struct table *table = table__new(headings);

    for (guint i = 0; i < MIN(groups->len, LARGEST_GROUPS); i++)
        add_group_row(table, profile, &g_array_index(groups, struct group_view, i), grouping,
                      with_cgroup);
    table__write(table, titles[grouping], out);
    table__free(table);
    write_rest(groups->len, LARGEST_GROUPS, out);
}

static void add_count_row(struct table *table, const struct process_count *row)
{
    table__take(table, id_text(true, row->pid));
    table__add(table, row->process_name ?: "");
    table__add(table, row->operation->name);
    table__take(table, wording__number(row->count, 0, ""));
    table__take(table, row->operation->can_miss ? wording__number(row->misses, 0, "") : NULL);
    table__take(table, row->from_seconds > 0 ? g_strdup_printf("%.3f s", row->from_seconds) : NULL);
}

/* For one process that was counted all along, it would only repeat the totals. */
static bool says_more(const GArray *counts)
{
    const struct process_count *rows = (const void *)counts->data;

    for (guint i = 0; i < counts->len; i++)
        if (rows[i].pid != rows[0].pid || rows[i].from_seconds > 0)
            return true;
    return false;
}

static void write_counts(const GArray *counts, FILE *out)
{
    static const char *const headings[] = {"PID",    "<process",     "<operation", "count",
                                           "misses", "counted from", NULL};
    struct table *table = table__new(headings);
    g_autoptr(GHashTable) said = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    unsigned rows = 0;

    for (guint i = 0; i < counts->len; i++) {
        const struct process_count *row = &g_array_index(counts, struct process_count, i);

        if (wording__has_value(row->count) && rows++ < MAX_COUNT_ROWS)
            add_count_row(table, row);
        if (!wording__has_value(row->count) && row->count.why &&
            g_hash_table_add(said, (void *)row->count.why))
            g_ptr_array_add(reasons, (void *)row->count.why);
    }
    if (!table__write(table, "Operations by Process", out))
        g_ptr_array_set_size(reasons, 0);
    table__free(table);
    write_rest(rows, MAX_COUNT_ROWS, out);
    for (guint i = 0; i < reasons->len; i++)
        text__paragraph(out, "  Some are left out: ", reasons->pdata[i]);
}

void groups__write(const struct views *views, FILE *out)
{
    const struct profile *profile = views->profile;

    if (groups__several_processes(profile)) {
        g_autoptr(GArray) processes = groups__of(profile, views->threads, BY_PROCESS);
        g_autoptr(GArray) threads = groups__of(profile, views->threads, BY_THREAD);
        g_autoptr(GArray) cgroups = groups__of(profile, views->threads, BY_CGROUP);

        write_groups(profile, processes, BY_PROCESS, cgroups->len > 1, out);
        if (threads->len > processes->len)
            write_groups(profile, threads, BY_THREAD, false, out);
        if (cgroups->len > 1)
            write_groups(profile, cgroups, BY_CGROUP, true, out);
    }
    if (says_more(profile->process_counts))
        write_counts(profile->process_counts, out);
}
