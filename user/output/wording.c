/* The words that the report and the live view share. */
#include "output/wording.h"

#include <inttypes.h>

#include "model/measures.h"
#include "output/text.h"

#define UNIT_COUNT 4

bool wording__has_value(struct figure figure)
{
    return figure__known(figure) || (figure.kind == FIGURE_LOWER_BOUND && figure.value > 0);
}

const char *wording__mark(struct figure figure)
{
    if (figure.kind == FIGURE_EXACT)
        return "";
    return figure.kind == FIGURE_ESTIMATE ? "~" : ">=";
}

char *wording__number(struct figure figure, int decimals, const char *unit)
{
    if (!wording__has_value(figure))
        return g_strdup("n/a");
    return g_strdup_printf("%s%.*f%s", wording__mark(figure), decimals, figure.value, unit);
}

char *wording__percent(struct figure share)
{
    return wording__number(figure__scale(share, 100), 1, "%");
}

static char *three_digits(struct figure figure, const char *const units[UNIT_COUNT])
{
    size_t unit = 0;

    if (figure.value <= 0)
        return wording__number(figure, 0, "");
    for (; figure.value >= 999.5 && unit + 1 < UNIT_COUNT; unit++)
        figure = figure__scale(figure, 1e-3);
    return wording__number(figure, (figure.value < 99.95) + (figure.value < 9.995), units[unit]);
}

char *wording__time(struct figure ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};

    return three_digits(ns, units);
}

char *wording__rate(struct figure per_second)
{
    static const char *const units[] = {"", "k", "M", "G"};

    return three_digits(per_second, units);
}

char *wording__function(const struct function_profile *function)
{
    return g_strconcat(function->name, function->kernel ? " [k]" : "", NULL);
}

char *wording__weight(const struct function_profile *function, bool total)
{
    if (function->of_events)
        return wording__number(total ? function->total_events : function->self_events, 0, "");
    return wording__time(total ? function->total_ns : function->self_ns);
}

static void add_reason(struct reasons *reasons, const char *name, const char *what,
                       struct figure figure)
{
    g_autofree char *subject = NULL;

    if (figure__known(figure))
        return;
    subject = g_strdup_printf("%s %s", name, what);
    reasons__add(reasons, subject, figure.why);
}

/* The figure that explains why there is no average, unless the count already does. */
static struct figure cycles_of(const struct measures *measures)
{
    return figure__known(measures->count) ? measures__average(measures)
                                          : measures__cycles(measures);
}

static void add_operation_reasons(struct reasons *reasons,
                                  const struct operation_profile *operation, unsigned core_count)
{
    const struct measures *total = &operation->total;

    add_reason(reasons, operation->name, "count", total->count);
    if (operation->can_miss && total->misses.why != total->count.why)
        add_reason(reasons, operation->name, "misses", total->misses);
    add_reason(reasons, operation->name, "cycles", cycles_of(total));
    if (operation->latency.calls)
        add_reason(reasons, operation->name, "percentiles", operation->latency.p50);
    for (const struct measures *core = operation->cores; core < operation->cores + core_count;
         core++) {
        if (measures__seen(core) && figure__known(total->count))
            add_reason(reasons, "a core's", "count", core->count);
        if (measures__seen(core) && figure__known(cycles_of(total)))
            add_reason(reasons, "a core's", "cycles", cycles_of(core));
    }
}

static void write_reasons(const struct views *views, FILE *out)
{
    struct reasons *reasons = reasons__new();

    for (guint i = 0; i < views->operations->len; i++) {
        const struct operation_profile *operation = views->operations->pdata[i];

        if (!measures__never_ran(&operation->total))
            add_operation_reasons(reasons, operation, views->profile->core_count);
    }
    reasons__write(reasons, "Why Figures Are Marked n/a or >=", out);
    reasons__free(reasons);
}

static void write_missing(const struct profile *profile, FILE *out)
{
    struct reasons *reasons = reasons__new();

    for (guint i = 0; i < profile->missing->len; i++) {
        const struct missing *missing = &g_array_index(profile->missing, struct missing, i);

        reasons__add(reasons, missing->name, missing->why);
    }
    reasons__write(reasons, "Not Found", out);
    reasons__free(reasons);
}

void wording__write_gaps(const struct views *views, FILE *out)
{
    write_reasons(views, out);
    write_missing(views->profile, out);
}

static void append_count(GString *text, uint64_t count, const char *what)
{
    if (count)
        g_string_append_printf(text, ", %" PRIu64 " %s", count, what);
}

char *wording__samples(const struct sample_counts *samples)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%" PRIu64 " kept", samples->kept);
    append_count(text, samples->cut, "of them cut short (too deep)");
    append_count(text, samples->broken, "of them not unwound to the root");
    append_count(text, samples->folded, "of them folded into callers (too many distinct stacks)");
    g_string_append_printf(text, ", %" PRIu64 " lost", samples->lost);
    append_count(text, samples->overhead, "left out in probes and counters");
    append_count(text, samples->disturbed, "left out during bursts of probes");
    append_count(text, samples->lost_events, "process events lost");
    return g_string_free(text, false);
}

static void append_cost(GString *text, const char *what, struct figure share)
{
    g_autofree char *percent = wording__number(figure__scale(share, 100), 2, "%");

    if (share.kind == FIGURE_EXACT && share.value <= 0)
        return;
    g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", what, percent);
    if (!figure__known(share) && share.why)
        g_string_append_printf(text, " (%s)", share.why);
}

char *wording__cost(const struct profile *profile)
{
    GString *cost = g_string_new(NULL);

    append_cost(cost, "sampling", profile->sampling_cost);
    append_cost(cost, "uprobes", profile->uprobe_cost);
    append_cost(cost, "hot counters", profile->hot_counter_cost);
    return g_string_free(cost, false);
}
