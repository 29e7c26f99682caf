/* Adds up exact counts and estimates for one operation in one process. */
#include "engine/uprobe/ledger.h"

struct ledger *ledger__new(const struct operation *operation, enum purpose purpose, unsigned slot,
                           unsigned cpu_count)
{
    struct ledger *ledger = g_new(struct ledger, 1);

    *ledger = (struct ledger){
        .operation = operation,
        .purpose = purpose,
        .cpu_count = cpu_count,
        .slot = slot,
        .read = g_new0(struct tally, cpu_count),
        .steady = g_new0(struct tally, cpu_count),
    };
    return ledger;
}

void ledger__free(struct ledger *ledger)
{
    if (!ledger)
        return;
    g_free(ledger->read);
    g_free(ledger->steady);
    g_free(ledger->scalings);
    g_free(ledger->slices);
    g_free(ledger);
}

void ledger__reset(struct ledger *ledger)
{
    memset(ledger->steady, 0, ledger->cpu_count * sizeof(*ledger->steady));
    g_clear_pointer(&ledger->scalings, g_free);
    g_clear_pointer(&ledger->slices, g_free);
    ledger->load_ns = ledger->plain_ns = 0;
}

static unsigned scaling_count(const struct ledger *ledger)
{
    return (ledger->cpu_count + 1) * QUANTITIES;
}

void ledger__next(struct ledger *ledger)
{
    memset(ledger->steady, 0, ledger->cpu_count * sizeof(*ledger->steady));
    for (unsigned i = 0; ledger->scalings && i < scaling_count(ledger); i++)
        scaling__next(&ledger->slices[i], &ledger->scalings[i]);
}

static void add_tally(struct tally *sum, const struct tally *part, int sign)
{
    for (int quantity = 0; quantity < QUANTITIES; quantity++)
        sum->value[quantity] += sign * part->value[quantity];
    sum->hits += sign * part->hits;
    sum->cost_ns += sign * part->cost_ns;
}

struct gain ledger__gain(struct ledger *ledger, struct tally *now)
{
    struct gain gain = {.cpus = g_memdup2(now, ledger->cpu_count * sizeof(*now))};

    for (unsigned cpu = 0; cpu < ledger->cpu_count; cpu++) {
        add_tally(&gain.cpus[cpu], &ledger->read[cpu], -1);
        gain.cost_ns += gain.cpus[cpu].cost_ns;
        gain.busiest_ns = MAX(gain.busiest_ns, gain.cpus[cpu].cost_ns);
    }
    g_free(ledger->read);
    ledger->read = now;
    return gain;
}

void gain__clear(struct gain *gain)
{
    g_free(gain->cpus);
}

void ledger__add_steady(struct ledger *ledger, const struct gain *gain)
{
    for (unsigned cpu = 0; cpu < ledger->cpu_count; cpu++)
        add_tally(&ledger->steady[cpu], &gain->cpus[cpu], 1);
}

/* One CPU's part of the tallies, or with cpu == cpu_count, their sum. */
static double value_at(const struct ledger *ledger, const struct tally *tallies, unsigned cpu,
                       enum quantity quantity)
{
    double sum = 0;

    if (cpu < ledger->cpu_count)
        return tallies[cpu].value[quantity];
    for (unsigned i = 0; i < ledger->cpu_count; i++)
        sum += tallies[i].value[quantity];
    return sum;
}

void ledger__add_burst(struct ledger *ledger, const struct gain *gain, bool dosed, double length_ns,
                       double weight_ns)
{
    if (!ledger->scalings) {
        ledger->scalings = g_new0(struct scaling, scaling_count(ledger));
        ledger->slices = g_new0(struct scaling, scaling_count(ledger));
    }
    for (unsigned i = 0; i < scaling_count(ledger); i++) {
        double events = value_at(ledger, gain->cpus, i / QUANTITIES, i % QUANTITIES);

        scaling__add(&ledger->scalings[i], dosed, events, length_ns, weight_ns);
        scaling__add(&ledger->slices[i], dosed, events, length_ns, weight_ns);
    }
    if (!dosed) {
        ledger->load_ns += gain->cost_ns;
        ledger->plain_ns += length_ns;
    }
}

double ledger__peak(const struct ledger *ledger)
{
    enum quantity quantity = ledger->affects[QUANTITY_COUNT] ? QUANTITY_COUNT : QUANTITY_MISSES;

    return ledger->slices
               ? scaling__peak(&ledger->slices[ledger->cpu_count * QUANTITIES + quantity])
               : 1;
}

double ledger__steady_cost_ns(const struct ledger *ledger)
{
    double cost_ns = 0;

    for (unsigned cpu = 0; cpu < ledger->cpu_count; cpu++)
        cost_ns += ledger->steady[cpu].cost_ns;
    return cost_ns;
}

/* A part that is not known leaves only what was counted, which is too little to be worth showing.
 */
static struct figure add_part(struct figure sum, struct figure part)
{
    if (sum.kind == FIGURE_ABSENT)
        return sum;
    return part.kind == FIGURE_ABSENT ? part : figure__add(sum, part);
}

/* The events while the probes were out. `method` gets how they were estimated. */
static struct figure estimate_at(const struct ledger *ledger, const struct unseen *unseen,
                                 unsigned cpu, enum quantity quantity, enum method *method)
{
    static const struct scaling no_bursts;
    unsigned index = cpu * QUANTITIES + quantity;
    const struct scaling *run = ledger->scalings ? &ledger->scalings[index] : &no_bursts;
    const struct scaling *slice = ledger->slices ? &ledger->slices[index] : &no_bursts;
    double load = ledger->load_ns / MAX(ledger->plain_ns, 1);
    struct figure scaled = unseen->sliced
                               ? scaling__estimate_slice(slice, run, unseen->time_ns, load)
                               : scaling__estimate(run, unseen->time_ns, load);
    struct figure gauged = tracking__estimate(
        quantity == QUANTITY_COUNT && ledger->purpose != PURPOSE_DETAILS ? unseen->tracking : NULL,
        &unseen->growth, unseen->time_ns, cpu < ledger->cpu_count ? (int)cpu : -1, unseen->steps);
    /* A gauge is far more precise, but only the bursts are sure to be of the operation itself. */
    bool agree = figure__known(gauged) &&
                 (!figure__known(scaled) || !scaling__suffices(slice) || unseen->hidden > 0 ||
                  (gauged.high >= scaled.low && gauged.low <= scaled.high));

    scaled.high += scaled.value * unseen->hidden;
    if (unseen->sliced && figure__known(gauged))
        gauged.bias = gauged.value - gauged.low;
    *method = unseen->saturated || agree ? METHOD_RUNTIME_COUNTERS : METHOD_BURSTS;
    return *method == METHOD_BURSTS ? scaled : gauged;
}

static struct figure figure_at(const struct ledger *ledger, const struct unseen *unseen,
                               unsigned cpu, enum quantity quantity, enum method *method)
{
    struct figure sum = figure__exact(value_at(ledger, ledger->steady, cpu, quantity));

    *method = METHOD_UPROBES;
    if (unseen->blind)
        return figure__absent(unseen->blind);
    if (unseen->time_ns > 0)
        sum = add_part(sum, estimate_at(ledger, unseen, cpu, quantity, method));
    if (unseen->missed && *method != METHOD_RUNTIME_COUNTERS)
        sum = add_part(sum, figure__at_least(0, unseen->missed));
    return ledger->incomplete ? add_part(sum, figure__at_least(0, ledger->incomplete)) : sum;
}

void ledger__read(const struct ledger *ledger, const struct unseen *unseen,
                  struct operation_profile *out)
{
    enum method method;

    for (unsigned cpu = 0; cpu <= ledger->cpu_count; cpu++) {
        struct measures *measures = operation_profile__at(out, cpu, ledger->cpu_count);

        if (ledger->affects[QUANTITY_MISSES])
            measures->misses = figure__add(
                measures->misses, figure_at(ledger, unseen, cpu, QUANTITY_MISSES, &method));
        if (ledger->affects[QUANTITY_COUNT]) {
            struct figure count = figure_at(ledger, unseen, cpu, QUANTITY_COUNT, &method);

            measures->count = figure__add(measures->count, count);
            if (cpu == ledger->cpu_count && count.kind != FIGURE_ABSENT)
                out->count_methods |= method;
        }
    }
}
