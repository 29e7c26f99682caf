/* What the witnesses are told. */
#include "engine/uprobe/lookout.h"

#include "base/system.h"
#include "engine/uprobe/scaling.h"

#define MAX_NESTING 16

/* A process that has gone reads as 0, so its last cell has no CPU time. */
static double own_cpu_ns(const struct group *group, double probes_ns)
{
    return (double)system__cpu_ns(group->subject->pid) - COST_DOUBT * probes_ns;
}

static double probes_cost_ns(const struct governor *governor)
{
    return (double)programs__costs(governor->programs).cost_ns;
}

/* A saturated group has only its gauges to go by. */
static gboolean on_cell_end(void *data)
{
    struct governor *governor = data;
    double probes_ns = probes_cost_ns(governor);
    uint64_t now = system__now_ns();
    bool any = false;

    for (unsigned i = 0; i < governor->hot->len; i++) {
        struct group *group = governor->hot->pdata[i];

        if (!group->witness)
            continue;
        (group->unseen.saturated ? witness__close_cell : witness__open_cell)(
            group->witness, now, own_cpu_ns(group, probes_ns));
        any |= !group->unseen.saturated;
    }
    if (!any)
        governor->cell_timer = 0;
    return any;
}

void lookout__watch(struct group *group, bool hot)
{
    struct governor *governor = group->governor;

    if (hot && !group->witness && purpose__counts(group->purpose) &&
        governor->options.sample_period_ns > 0) {
        group->witness = witness__new(governor->options.sample_period_ns);
        g_ptr_array_add(governor->witnessed, group);
    }
    if (!group->witness)
        return;
    (hot ? witness__open_cell : witness__close_cell)(group->witness, system__now_ns(),
                                                     own_cpu_ns(group, probes_cost_ns(governor)));
    if (hot && !governor->cell_timer)
        governor->cell_timer = g_timeout_add(witness__cell_ms(governor->options.sample_period_ns),
                                             on_cell_end, governor);
}

void lookout__forget(struct group *group)
{
    if (group->witness)
        g_ptr_array_remove_fast(group->governor->witnessed, group);
    g_clear_pointer(&group->witness, witness__free);
}

static bool is_in_operation(const struct group *group, uint64_t address)
{
    const struct operation *operations[MAX_NESTING];

    for (size_t i = plan__operations_at(group->subject->plan, address, operations, MAX_NESTING);
         i-- > 0;)
        for (unsigned j = 0; j < group->ledgers->len; j++)
            if (((const struct ledger *)group->ledgers->pdata[j])->operation == operations[i])
                return true;
    return false;
}

static bool is_in_probed_function(const struct group *group, uint64_t address)
{
    const struct symbol *function = binary__function_at(group->subject->plan->binary, address);

    for (unsigned i = 0; function && i < group->instructions->len; i++)
        if (((const struct instruction *)group->instructions->pdata[i])->address -
                function->address <
            function->size)
            return true;
    return false;
}

void lookout__add_sample(const struct governor *governor, const struct sample *sample)
{
    for (unsigned i = 0; i < governor->witnessed->len; i++) {
        const struct group *group = governor->witnessed->pdata[i];
        uint64_t address = sample->user.value[REGISTER_IP] - group->subject->bias;

        if (group->subject->pid != sample->pid || group->unseen.saturated)
            continue;
        if (is_in_operation(group, address))
            witness__add_sample(group->witness, sample->time_ns, SCENE_OPERATION);
        if (is_in_probed_function(group, address))
            witness__add_sample(group->witness, sample->time_ns, SCENE_FUNCTION);
    }
}

double lookout__hidden(const struct group *group)
{
    const GPtrArray *groups = group->subject->groups;
    double hidden = 0;

    for (unsigned i = 0; i < groups->len; i++) {
        const struct group *other = groups->pdata[i];

        if (other->witness && !other->unseen.saturated &&
            (other == group || (group->stream && other->purpose == PURPOSE_COUNT)))
            hidden = MAX(hidden,
                         witness__hidden(other->witness, ledger__peak(other->ledgers->pdata[0])));
    }
    return hidden;
}
