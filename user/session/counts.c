/* Adds up the hot counters and the uprobes, and marks the counts that are not whole. */
#include "session/counts.h"

#define SHARED_COUNTERS "processes that run the same binary share its hot counters; use --no-patch"

static void add_unseen(const struct site *site, const char *why,
                       struct operation_profile *operation, unsigned core_count)
{
    for (unsigned core = 0; core <= core_count; core++) {
        struct measures *m = operation_profile__at(operation, core, core_count);

        if (site->effect[0].count || site->effect[1].count || operation->batch)
            m->count = figure__add(m->count, figure__absent(why));
        if (site->effect[0].misses || site->effect[1].misses)
            m->misses = figure__add(m->misses, figure__absent(why));
    }
}

/* A program that last ran in an earlier slice casts no doubt on this one. */
static GList *plans_of_slice(const struct counting *counting)
{
    const struct survey *survey = counting->survey;
    GHashTableIter iterator;
    void *binary, *plan;
    GList *plans = NULL;

    g_hash_table_iter_init(&iterator, survey->plans);
    while (g_hash_table_iter_next(&iterator, &binary, &plan))
        if (binary_cache__used_since(survey->binaries, binary, counting->slice_age) ||
            g_hash_table_contains(counting->late, plan))
            plans = g_list_prepend(plans, plan);
    return plans;
}

static bool any_hides_copies(const GList *plans)
{
    while (plans && !((const struct plan *)plans->data)->hides_copies)
        plans = plans->next;
    return plans;
}

static void mark_hidden(const struct plan *plan, struct operation_profile *const *out,
                        unsigned core_count)
{
    for (unsigned i = 0; i < plan->hidden->len; i++) {
        struct operation_profile *operation = out[((struct operation *)plan->hidden->pdata[i])->id];

        if (operation)
            profile__mark_incomplete(operation, core_count, false, HIDDEN_COPIES);
    }
}

static void mark_incomplete(const struct plan *plan, bool late, bool borrows,
                            struct operation_profile *const *out, unsigned core_count)
{
    for (unsigned i = 0; i < plan->gaps->len; i++) {
        const struct gap *gap = &g_array_index(plan->gaps, struct gap, i);

        if (borrows || !gap->borrowed)
            profile__mark_incomplete(out[gap->operation->id], core_count, gap->misses_only,
                                     gap->why);
    }
    for (unsigned i = 0; late && i < plan->sites->len; i++)
        profile__mark_incomplete(out[g_array_index(plan->sites, struct site, i).operation->id],
                                 core_count, false, RAN_UNSEEN);
}

/* A sum that lacks some of its negative terms is no lower bound. */
static void withhold_differences(const struct plan *plan, struct operation_profile *const *out,
                                 unsigned core_count)
{
    for (unsigned i = 0; i < plan->sites->len; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);
        struct operation_profile *operation = out[site->operation->id];

        for (unsigned core = 0; core <= core_count; core++) {
            struct measures *m = operation_profile__at(operation, core, core_count);

            if (MIN(site->effect[0].count, site->effect[1].count) < 0 &&
                m->count.kind == FIGURE_LOWER_BOUND)
                m->count = figure__absent(m->count.why);
            if (MIN(site->effect[0].misses, site->effect[1].misses) < 0 &&
                m->misses.kind == FIGURE_LOWER_BOUND)
                m->misses = figure__absent(m->misses.why);
        }
    }
}

/* A slice leaves to the next what it was raised by, so that their sum stays exact. */
static void clamp(const struct counting *counting, struct figure *figure, double *debt)
{
    double value = figure->value - *debt;

    if (figure->kind != FIGURE_EXACT)
        return;
    *figure = figure__exact(MAX(value, 0));
    if (counting->is_cut)
        *debt = MAX(-value, 0);
}

/* An operation that was under way when the counting began or paused is in only one of two terms. */
static void clamp_differences(const struct counting *counting, GArray *debts,
                              struct operation_profile *const *out, unsigned core_count)
{
    unsigned count = catalog__size(counting->survey->catalog);
    double *debt = (double *)g_array_set_size(debts, count * (core_count + 1) * 2)->data;

    for (unsigned id = 0; id < count; id++) {
        for (unsigned core = 0; core <= core_count; core++, debt += 2) {
            if (!out[id])
                continue;
            struct measures *m = operation_profile__at(out[id], core, core_count);

            clamp(counting, &m->count, &debt[0]);
            clamp(counting, &m->misses, &debt[1]);
        }
    }
}

void counts__read(const struct counting *counting, struct operation_profile *const *out,
                  unsigned core_count, double *leak_ns)
{
    const struct catalog *catalog = counting->survey->catalog;
    g_autoptr(GList) plans = plans_of_slice(counting);
    g_autoptr(GList) unseen = g_hash_table_get_keys(counting->unseen);
    bool borrows = any_hides_copies(plans);

    if (counting->hot)
        hot__read(counting->hot, out);
    prober__read(counting->prober, out, catalog__size(catalog), leak_ns);
    clamp_differences(counting, counting->debts, out, core_count);
    for (const GList *item = unseen; item; item = item->next) {
        const struct site *site = item->data;

        add_unseen(site, g_hash_table_lookup(counting->unseen, site), out[site->operation->id],
                   core_count);
    }
    for (const GList *plan = plans; plan; plan = plan->next)
        withhold_differences(plan->data, out, core_count);
    for (const GList *plan = plans; plan; plan = plan->next)
        mark_incomplete(plan->data, g_hash_table_contains(counting->late, plan->data), borrows, out,
                        core_count);
    for (const GList *plan = plans; plan; plan = plan->next)
        mark_hidden(plan->data, out, core_count);
}

static void read_request(const struct counting *counting, const struct probe_request *request,
                         struct operation_profile *const *out, unsigned core_count)
{
    bool shared = g_hash_table_lookup(counting->roster->shared, request->plan);

    if (request->counted && !shared)
        hot__read_plan(counting->hot, request->plan, out);
    for (unsigned i = 0; i < request->plan->sites->len; i++) {
        const struct site *site = &g_array_index(request->plan->sites, struct site, i);
        const char *why = g_hash_table_lookup(counting->unseen, site);

        if (request->counted && request->counted[i] && shared)
            why = SHARED_COUNTERS;
        if (why)
            add_unseen(site, why, out[site->operation->id], core_count);
    }
}

void counts__read_member(const struct counting *counting, const struct member *member,
                         struct operation_profile *const *out, unsigned core_count)
{
    const struct probe_request *requests = (const void *)member->requests->data;
    g_autoptr(GArray) probed =
        member->probed ? g_array_ref(member->probed) : counting__probed(counting, member->pid);
    g_autoptr(GList) plans = plans_of_slice(counting);

    for (unsigned id = 0; id < probed->len; id++)
        if (out[id])
            out[id]->total = g_array_index(probed, struct measures, id);
    for (unsigned i = 0; i < member->requests->len; i++)
        read_request(counting, &requests[i], out, core_count);
    clamp_differences(counting, member->debts, out, 0);
    for (unsigned i = 0; i < member->requests->len; i++) {
        withhold_differences(requests[i].plan, out, core_count);
        mark_incomplete(requests[i].plan, requests[i].late, any_hides_copies(plans), out,
                        core_count);
    }
}
