/* Reads the counts of each process of the roster into the profile. */
#include "session/members.h"

#include "base/system.h"
#include "model/measures.h"
#include "session/counts.h"

/* Blank copies of the operations that the member's binaries have, indexed by id. */
static struct operation_profile **blank_operations(struct profile *scratch, unsigned count,
                                                   const struct member *member)
{
    struct operation_profile **out = g_new0(struct operation_profile *, count);

    for (unsigned r = 0; r < member->requests->len; r++) {
        const struct plan *plan = g_array_index(member->requests, struct probe_request, r).plan;

        for (unsigned i = 0; i < plan->sites->len + plan->gaps->len; i++) {
            const struct operation *operation =
                i < plan->sites->len
                    ? g_array_index(plan->sites, struct site, i).operation
                    : g_array_index(plan->gaps, struct gap, i - plan->sites->len).operation;

            if (out[operation->id])
                continue;
            out[operation->id] = profile__add_operation(scratch, NULL, NULL, operation->role);
            out[operation->id]->batch = operation->batch;
            out[operation->id]->can_miss = operation->can_miss;
        }
    }
    return out;
}

static void add_member(struct profile *profile, const struct counting *counting,
                       struct operation_profile *const *operations, const struct member *member)
{
    unsigned count = catalog__size(counting->survey->catalog);
    struct profile *scratch = profile__new(profile->core_count);
    g_autofree struct operation_profile **own = blank_operations(scratch, count, member);
    struct process_count row = {.pid = member->pid,
                                .process_name = profile__text(profile, member->name)};

    if (member->joined_ns)
        row.from_seconds = (double)(member->joined_ns - counting->roster->start_ns) / NS_PER_SECOND;
    counts__read_member(counting, member, own, profile->core_count);
    for (unsigned id = 0; id < count; id++) {
        if (!own[id] || own[id]->role == ROLE_ANY_SEND || role__is_detail(own[id]->role) ||
            measures__never_ran(&own[id]->total) || measures__never_ran(&operations[id]->total))
            continue;
        row.operation = operations[id];
        row.count = own[id]->total.count;
        row.misses = own[id]->total.misses;
        g_array_append_val(profile->process_counts, row);
    }
    profile__free(scratch);
}

/* Slices are added up and their notes are not, so a number in one would be wrong for the sum. */
static void add_note(struct profile *profile, bool is_slice, uint64_t count, const char *what)
{
    if (count && is_slice)
        profile__add_note(profile, "%s", what);
    else if (count)
        profile__add_note(profile, "%s (processes: %" G_GUINT64_FORMAT ")", what, count);
}

void members__gather(struct profile *profile, const struct counting *counting,
                     struct operation_profile *const *operations)
{
    const struct roster *roster = counting->roster;

    for (const GList *link = roster->members.head; link; link = link->next)
        add_member(profile, counting, operations, link->data);
    add_note(
        profile, counting->is_cut, roster->joiners,
        "a program that starts during the run is counted from the moment that aeprof finds "
        "it; what it did before is in the stacks, but not in the operations' counts or cycles");
    add_note(profile, counting->is_cut, roster->dropped,
             "the processes that ended first are in the operations' totals, but have no counts of "
             "their own");
}
