/* Gathers what the engines measured into one profile. */
#include "session/results.h"

#include "base/system.h"
#include "session/actors.h"
#include "session/atomics.h"
#include "session/counts.h"
#include "session/members.h"

/* Calls that are in progress when probes start or stop are counted but not timed, and those at a
 * cut are timed in the next slice. */
#define MIN_TIMED_SHARE 0.99
#define MAX_LEAK 0.2

#define UNSEEN_PROCESS "a process joined the cgroup and ended before aeprof saw it"

/* Indexed by operation id, with NULL for those that no binary has. Details go to `aside`. */
static struct operation_profile **add_operations(struct profile *profile, struct profile *aside,
                                                 const struct survey *survey)
{
    unsigned count = catalog__size(survey->catalog);
    struct operation_profile **out = g_new0(struct operation_profile *, count);

    for (unsigned id = 0; id < count; id++) {
        const struct operation *operation = catalog__get(survey->catalog, id);

        if (!g_hash_table_contains(survey->found, operation))
            continue;
        out[id] = profile__add_operation(role__is_detail(operation->role) ? aside : profile,
                                         operation->name, operation->label, operation->role);
        out[id]->batch = operation->batch;
        out[id]->can_miss = operation->can_miss;
    }
    return out;
}

/* What one kept sample stands for, with its share of the missing ones. `weight` is its own. */
static double sample_weight(const struct profile *profile, double weight, uint64_t duration_ns,
                            uint64_t disturbed_ns)
{
    const struct sample_counts *counts = &profile->samples;
    double read = counts->kept + counts->overhead + counts->disturbed;

    if (read > 0)
        weight *= (read + counts->lost) / read;
    if (disturbed_ns < duration_ns)
        weight *= (double)duration_ns / (duration_ns - disturbed_ns);
    return weight;
}

/* `leak` is the share of the samples that may be the after-effect of traps. */
static struct figure sampled_cycles(uint64_t samples, double weight, double leak)
{
    struct figure cycles = figure__from_events(samples, weight);

    if (leak > MAX_LEAK)
        return figure__absent("its probes took far longer than the operation; use --patch, or "
                              "launch the program under aeprof without --exact or --no-patch");
    return figure__estimate(cycles.value, cycles.low * (1 - leak), cycles.high);
}

static bool probes_timed_it(const struct operation_profile *operation)
{
    return figure__known(operation->total.cycles) && figure__known(operation->total.count) &&
           operation->latency.calls >= MIN_TIMED_SHARE * operation->total.count.value &&
           MIN_TIMED_SHARE * operation->latency.calls <= operation->total.count.value;
}

static void time_by_samples(struct operation_profile *operation, const uint64_t *samples,
                            unsigned core_count, double weight, double leaked_cycles)
{
    uint64_t total = 0;
    double leak;

    for (unsigned core = 0; core < core_count; core++)
        total += samples[core];
    leak = total ? leaked_cycles / (total * weight) : 0;
    for (unsigned core = 0; core < core_count; core++)
        operation->cores[core].cycles = sampled_cycles(samples[core], weight, leak);
    operation->total.cycles = sampled_cycles(total, weight, leak);
    operation->time_methods = METHOD_SAMPLES;
}

static void add_costs(struct profile *profile, const struct run_facts *facts,
                      const struct counting *counting, const struct sampler *sampler)
{
    double samples = MAX(profile->samples.kept, 1);
    /* The budget is a share of a thread's time, whether it uses all of that or not. */
    double target_ns = MAX(samples * profile->sample_weight_ns, facts->duration_ns);
    double sampling = (sampler__spent_ns(sampler) + sampler__waits_spent_ns(sampler)) / target_ns;
    double probing = prober__cost_ns(counting->prober) / target_ns;

    /* Both rest on a calibration, which the program's own caches can shift this much. */
    profile->sampling_cost = figure__estimate(sampling, sampling / 2, sampling * 2);
    profile->uprobe_cost =
        probing > 0 ? figure__estimate(probing, probing / 2, probing * 2) : figure__exact(0);
    for (unsigned i = 0; i < profile->operations->len; i++)
        if (((struct operation_profile *)profile->operations->pdata[i])->count_methods &
            METHOD_HOT_COUNTERS)
            profile->hot_counter_cost =
                figure__from_events(facts->samples_in_stubs, profile->sample_weight_ns / target_ns);
}

/* Only an operation whose calls the probes timed keeps its cycles. */
static void weigh_events(struct profile *profile, const struct run_facts *facts,
                         const struct counting *counting, const struct event *event)
{
    profile->event =
        (struct sampled_event){event->name, event->period,
                               sample_weight(profile, event->period, facts->duration_ns,
                                             prober__disturbed_ns(counting->prober))};
    for (unsigned i = 0; i < profile->operations->len; i++) {
        struct operation_profile *operation = profile->operations->pdata[i];

        if (operation->count_methods & METHOD_HOT_COUNTERS)
            profile->hot_counter_cost = figure__absent(NOT_TIME);
        if (probes_timed_it(operation))
            continue;
        operation->time_methods = 0;
        operation->total.cycles = figure__absent(NOT_TIME);
        for (unsigned core = 0; core < profile->core_count; core++)
            operation->cores[core].cycles = operation->total.cycles;
    }
}

static void add_texts(struct profile *profile, const struct counting *counting)
{
    g_autoptr(GArray) absences = catalog__absences(counting->survey->catalog);
    g_auto(GStrv) debug_notes = debug_files__notes(counting->survey->debug_files);

    for (unsigned i = 0; i < absences->len; i++) {
        const struct absence *absence = &g_array_index(absences, struct absence, i);
        struct missing missing = {profile__text(profile, absence->name),
                                  profile__text(profile, absence->why)};

        g_array_append_val(profile->missing, missing);
    }
    catalog__add_notes(counting->survey->catalog, profile->notes);
    for (char **note = debug_notes; *note; note++)
        profile__add_note(profile, "%s", *note);
    notes__copy(counting->notes, profile);
}

static void explain_source(struct profile *profile, const struct sampler *sampler)
{
    const struct sample_counts *counts = &profile->samples;
    double sampled_ns =
        (counts->kept + counts->overhead + counts->lost) * profile->sample_period_ns +
        sampler__spent_ns(sampler);
    uint64_t cpu_ns;

    if (sampler__bpf_error(sampler))
        profile__add_note(
            profile,
            "this run used plain perf events and no uprobes, and did not time futex waits on "
            "locks; %s",
            sampler__bpf_error(sampler)->message);
    if (!sampler__user_mode_only(sampler, &cpu_ns))
        return;
    if (profile->event.name)
        profile__add_note(profile,
                          "events in the kernel are left out, as only root may sample them");
    else if (cpu_ns)
        profile__add_note(
            profile,
            "cycles and stacks leave out time in the kernel, which only root may sample; "
            "they cover %.0f%% of the CPU time",
            MIN(100 * sampled_ns / cpu_ns, 100));
    else
        profile__add_note(
            profile, "cycles and stacks leave out time in the kernel, which only root may sample");
}

static void mark_all_incomplete(struct profile *profile, const char *why)
{
    for (unsigned i = 0; i < profile->operations->len; i++)
        profile__mark_incomplete(profile->operations->pdata[i], profile->core_count, false, why);
}

struct profile *results__gather(const struct run_facts *facts, struct counting *counting,
                                struct sampler *sampler)
{
    struct profile *profile = profile__new(system__cpu_count());
    struct profile *aside = profile__new(profile->core_count);
    const struct catalog *catalog = counting->survey->catalog;
    g_autofree struct operation_profile **out = NULL;
    g_autofree double *leak_ns = NULL;
    struct timing *timing = facts->timing;
    double weight;

    profile->target = profile__text(profile, facts->target);
    profile->seconds = (double)facts->duration_ns / NS_PER_SECOND;
    profile->cycles_per_ns = arch__cycles_per_ns();
    profile->sample_period_ns = sampler__period_ns(sampler);
    profile->samples = sampler__counts(sampler);
    if (!facts->glance)
        timing__restart(timing, profile);
    timing__attribute(timing);

    out = add_operations(profile, aside, counting->survey);
    leak_ns = g_new0(double, catalog__size(catalog));
    counts__read(counting, out, profile->core_count, leak_ns);
    if (sampler__unseen_processes(sampler)) {
        mark_all_incomplete(profile, UNSEEN_PROCESS);
        mark_all_incomplete(aside, UNSEEN_PROCESS);
    }
    weight = sample_weight(profile, profile->sample_period_ns * profile->cycles_per_ns,
                           facts->duration_ns, prober__disturbed_ns(counting->prober));
    profile->sample_weight_ns = weight / profile->cycles_per_ns;
    for (unsigned id = 0; id < catalog__size(catalog) && !sampler__event(sampler); id++)
        if (out[id] && !probes_timed_it(out[id]) && !catalog__get(catalog, id)->untimed)
            time_by_samples(out[id], timing__samples(timing, catalog__get(catalog, id)),
                            profile->core_count, weight, leak_ns[id] * profile->cycles_per_ns);
    add_costs(profile, facts, counting, sampler);
    if (sampler__event(sampler))
        weigh_events(profile, facts, counting, sampler__event(sampler));
    if (!facts->glance)
        members__gather(profile, counting, out);
    atomics__count(profile, counting, out);
    actors__gather(profile, counting, out, timing);
    profile__free(aside);
    add_texts(profile, counting);
    explain_source(profile, sampler);
    return profile;
}
