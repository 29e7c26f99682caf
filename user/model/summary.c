/* The message summary. */
#include "model/summary.h"

#include "model/measures.h"

#define NOT_FOUND "no mailbox or send operation was found"

static struct measures sum_role(const struct profile *profile, enum operation_role role)
{
    struct measures sum = {0};
    bool found = false;

    for (guint i = 0; i < profile->operations->len; i++) {
        const struct operation_profile *operation = profile->operations->pdata[i];

        if (operation->role != role)
            continue;
        found = true;
        /* Its cycles may be absent, which must not spoil those of the others. */
        if (operation->total.count.kind == FIGURE_EXACT && !measures__seen(&operation->total))
            continue;
        sum.count = figure__add(sum.count, operation->total.count);
        sum.cycles = figure__add(sum.cycles, operation->total.cycles);
    }
    if (!found)
        sum.count = sum.cycles = figure__absent(NOT_FOUND);
    return sum;
}

/* Batches alone are only a part of the messages when single sends cannot be seen. */
static struct measures sum_mailboxes(const struct profile *profile)
{
    struct measures sum = sum_role(profile, ROLE_MESSAGE);

    for (guint i = 0; figure__known(sum.count) && i < profile->missing->len; i++)
        if (g_str_equal(g_array_index(profile->missing, struct missing, i).name, "mailbox_send"))
            sum.count = figure__add(sum.count, figure__absent("mailbox_send was not found"));
    return sum;
}

/* A whole count beats a lower bound, which beats no message, which beats no operation. */
static int worth(struct figure count)
{
    if (count.kind == FIGURE_ABSENT)
        return g_strcmp0(count.why, NOT_FOUND) == 0 ? -1 : 0;
    if (count.value <= 0)
        return 0;
    return figure__known(count) ? 2 : 1;
}

struct summary summary__of(const struct profile *profile)
{
    struct measures mailboxes = sum_mailboxes(profile), sends = sum_role(profile, ROLE_ANY_SEND);
    struct summary summary = {.from_sends = worth(sends.count) > worth(mailboxes.count)};
    const struct measures *chosen = summary.from_sends ? &sends : &mailboxes;
    struct figure cycles_per_second = profile->cycles_per_ns > 0
                                          ? figure__exact(profile->cycles_per_ns * 1e9)
                                          : figure__absent("the clock's rate is unknown");

    summary.messages = chosen->count;
    summary.has_sends = worth(chosen->count) >= 0;
    summary.cycles_per_message = measures__average(chosen);
    summary.throughput = figure__divide(cycles_per_second, summary.cycles_per_message);
    summary.observed_rate = figure__divide(chosen->count, figure__exact(profile->seconds));
    return summary;
}
