/* The text report. Scripts read its per-core lines and its summary, so their shape is fixed. */
#include <inttypes.h>
#include <math.h>

#include "model/measures.h"
#include "output/format.h"
#include "output/text.h"

#define HOTTEST_FUNCTIONS 20
#define SUMMARY_INDENT "                  "

/* A lower bound of 0 says nothing, and would be read as a zero. */
static bool has_value(struct figure figure)
{
    return figure__known(figure) || (figure.kind == FIGURE_LOWER_BOUND && figure.value > 0);
}

static const char *mark_of(struct figure figure)
{
    if (figure.kind == FIGURE_EXACT)
        return "";
    return figure.kind == FIGURE_ESTIMATE ? "~" : ">=";
}

static char *number_text(struct figure figure, int decimals, const char *unit)
{
    if (!has_value(figure))
        return g_strdup("n/a");
    return g_strdup_printf("%s%.*f%s", mark_of(figure), decimals, figure.value, unit);
}

static char *percent_text(struct figure share)
{
    return number_text(figure__scale(share, 100), 1, "%");
}

/* Three digits, in the unit that suits them. */
static char *time_text(struct figure time)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;

    if (time.value <= 0)
        return number_text(time, 0, "");
    for (; time.value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        time = figure__scale(time, 1e-3);
    return number_text(time, (time.value < 99.95) + (time.value < 9.995), units[unit]);
}

/* The wider side of an estimate's interval, or its two ends where a percentage would mislead. */
static char *interval_text(struct figure figure)
{
    double reach = MAX(figure.high - figure.value, figure.value - figure.low);

    if (figure.kind != FIGURE_ESTIMATE)
        return g_strdup("");
    if (reach < figure.value / 2)
        return g_strdup_printf("+-%.1f%%", ceil(1000 * reach / figure.value) / 10);
    return g_strdup_printf("%.0f..%.0f", floor(figure.low), ceil(figure.high));
}

static char *methods_text(unsigned methods)
{
    GString *text = g_string_new(NULL);

    for (unsigned method = 1; method__name(method); method <<= 1)
        if (methods & method)
            g_string_append_printf(text, "%s%s", text->len ? "+" : "", method__name(method));
    return g_string_free(text, false);
}

static void write_heading(const struct profile *profile, FILE *out)
{
    fputs("\n=== aeprof ===\n", out);
    text__paragraph(out, "Target:   ", profile->target);
    fprintf(out, "Measured: %.3f s; a cycle is a tick of the %.2f GHz time stamp counter\n",
            profile->seconds, profile->cycles_per_ns);
    fputs("Marks:    ~ an estimate (intervals are 95%), >= a lower bound, n/a not known\n", out);
}

static void write_core_line(const struct operation_profile *operation, unsigned core,
                            int label_width, FILE *out)
{
    const struct measures *measures = &operation->cores[core];
    g_autofree char *label = text__printable(operation->label);
    g_autofree char *count = number_text(measures->count, 0, "");
    g_autofree char *average = number_text(measures__average(measures), 2, "");

    fprintf(out, "  %s:%*s %12s %-5s %9s cycles/%s\n", label,
            MAX(label_width - (int)g_utf8_strlen(label, -1), 0), "", count,
            operation->batch ? "msgs," : "ops,", average, operation->batch ? "msg" : "op");
}

static void write_cores(const struct views *views, FILE *out)
{
    size_t label_width = strlen("Mailbox Receive");

    for (guint i = 0; i < views->operations->len; i++) {
        const struct operation_profile *operation = views->operations->pdata[i];

        if (measures__seen(&operation->total))
            label_width = MAX(label_width, MIN(strlen(operation->label), 48));
    }
    for (unsigned core = 0; core < views->profile->core_count; core++) {
        bool titled = false;

        for (guint i = 0; i < views->operations->len; i++) {
            const struct operation_profile *operation = views->operations->pdata[i];

            if (!measures__seen(&operation->cores[core]))
                continue;
            if (!titled)
                fprintf(out, "\n--- Core %u ---\n", core);
            titled = true;
            write_core_line(operation, core, label_width, out);
        }
    }
}

/* The number stands bare for scripts, so that an estimate is marked on the next line. */
static void write_summary_line(const char *label, struct figure figure, const char *unit, FILE *out)
{
    if (!figure__known(figure))
        return;
    fprintf(out, "%-17s %.*f%s\n", label, figure.value > 0 && figure.value < 0.1 ? 6 : 2,
            figure.value, unit);
    if (figure.kind == FIGURE_ESTIMATE) {
        g_autofree char *interval = interval_text(figure);

        fprintf(out, SUMMARY_INDENT "(~ an estimate, %s)\n", interval);
    }
}

static void write_summary(const struct summary *summary, FILE *out)
{
    struct figure messages = summary->messages;

    fputs("\n=== Performance Summary ===\n", out);
    if (!has_value(messages)) {
        text__paragraph(out, "No message count: ", messages.why);
        return;
    }
    fprintf(out, "Total Messages:   %s%s%.0f\n", mark_of(messages),
            messages.kind == FIGURE_EXACT ? "" : " ", messages.value);
    if (messages.kind == FIGURE_ESTIMATE) {
        g_autofree char *interval = interval_text(messages);

        fprintf(out, SUMMARY_INDENT "(%s)\n", interval);
    }
    write_summary_line("Avg Cycles/Msg:", summary->cycles_per_message, "", out);
    write_summary_line("Throughput:", figure__scale(summary->throughput, 1e-6), " M msg/sec", out);
    write_summary_line("Observed Rate:", figure__scale(summary->observed_rate, 1e-6), " M msg/sec",
                       out);
    if (summary->from_sends)
        fputs("Messages are the outermost send calls, each once: mailbox sends were not seen in "
              "full.\n",
              out);
    if (messages.value > 0 && !figure__known(summary->cycles_per_message))
        text__paragraph(out, "No average:       ", summary->cycles_per_message.why);
}

static void add_operation_row(struct table *table, const struct operation_profile *operation)
{
    struct figure average = measures__average(&operation->total);

    table__add(table, operation->name);
    table__take(table, number_text(operation->total.count, 0, ""));
    table__take(table, interval_text(operation->total.count));
    table__take(table, operation->can_miss ? number_text(operation->total.misses, 0, "") : NULL);
    table__take(table, number_text(average, 2, ""));
    table__take(table, interval_text(average));
    table__take(table, methods_text(operation->count_methods));
    table__take(table, methods_text(operation->time_methods));
}

static void write_operations(const struct views *views, FILE *out)
{
    static const char *const headings[] = {"<operation",  "count",     "<interval",
                                           "misses",      "cycles/op", "<interval",
                                           "<counted by", "<timed by", NULL};
    struct table *table = table__new(headings);
    g_autoptr(GString) idle = g_string_new(NULL);
    unsigned idle_count = 0;

    for (guint i = 0; i < views->operations->len; i++) {
        const struct operation_profile *operation = views->operations->pdata[i];

        if (!measures__never_ran(&operation->total))
            add_operation_row(table, operation);
        else if (!idle->len || idle->len + strlen(operation->name) < 70)
            g_string_append_printf(idle, "%s%s", idle->len ? ", " : "", operation->name);
        else
            idle_count++;
    }
    table__write(table, "All Cores", out);
    table__free(table);
    if (idle_count)
        g_string_append_printf(idle, " and %u more", idle_count);
    if (idle->len)
        text__paragraph(out, "  Never ran: ", idle->str);
}

/* An empty cell stands for a figure that this row was never meant to have. */
static void add_if(struct table *table, bool wanted, char *text)
{
    table__add(table, wanted ? text : "");
    g_free(text);
}

static void add_function_row(struct table *table, const struct function_profile *function)
{
    const struct operation_profile *operation = function->operation;
    struct latency latency = operation ? operation->latency : (struct latency){0};
    bool counted = operation && !operation->batch && !operation->can_miss;

    table__take(table, percent_text(function->self_share));
    table__take(table, time_text(function->self_ns));
    table__take(table, percent_text(function->total_share));
    table__take(table, time_text(function->total_ns));
    add_if(table, counted, number_text(function->calls, 0, ""));
    add_if(table, counted, time_text(function->ns_per_call));
    add_if(table, latency.calls, time_text(latency.p50));
    add_if(table, latency.calls, time_text(latency.p95));
    add_if(table, latency.calls, time_text(latency.p99));
    table__take(table, g_strconcat(function->name, function->kernel ? " [k]" : "", NULL));
}

static void write_functions(const struct views *views, FILE *out)
{
    static const char *const headings[] = {"self%", "self",      "total%", "total",
                                           "calls", "per call",  "p50",    "p95",
                                           "p99",   "<function", NULL};
    struct table *table = table__new(headings);
    unsigned left_out = 0;

    for (guint i = 0; i < views->functions->len; i++) {
        const struct function_profile *function =
            &g_array_index(views->functions, struct function_profile, i);

        if (i < HOTTEST_FUNCTIONS || function->operation)
            add_function_row(table, function);
        else
            left_out++;
    }
    table__write(table, "Functions", out);
    table__free(table);
    if (left_out)
        fprintf(out, "  and %u more, which --json lists\n", left_out);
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

static void append_count(GString *text, uint64_t count, const char *what)
{
    if (count)
        g_string_append_printf(text, ", %" PRIu64 " %s", count, what);
}

static void write_samples(const struct profile *profile, FILE *out)
{
    const struct sample_counts *samples = &profile->samples;
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%" PRIu64 " kept", samples->kept);
    append_count(text, samples->cut, "of them cut short (too deep)");
    append_count(text, samples->broken, "of them not unwound to the root");
    g_string_append_printf(text, ", %" PRIu64 " lost", samples->lost);
    append_count(text, samples->overhead, "left out in probes and counters");
    append_count(text, samples->disturbed, "left out during bursts of probes");
    append_count(text, samples->lost_events, "process events lost");
    text__paragraph(out, "Samples:  ", text->str);
}

static void append_cost(GString *text, const char *what, struct figure share)
{
    g_autofree char *percent = number_text(figure__scale(share, 100), 2, "%");

    if (share.kind == FIGURE_EXACT && share.value <= 0)
        return;
    g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", what, percent);
    if (!figure__known(share) && share.why)
        g_string_append_printf(text, " (%s)", share.why);
}

static void write_run(const struct profile *profile, FILE *out)
{
    g_autoptr(GString) cost = g_string_new(NULL);

    fputs("\n=== About This Run ===\n", out);
    write_samples(profile, out);
    append_cost(cost, "sampling", profile->sampling_cost);
    append_cost(cost, "uprobes", profile->uprobe_cost);
    append_cost(cost, "hot counters", profile->hot_counter_cost);
    if (cost->len)
        text__paragraph(out, "Cost:     ", g_string_append(cost, " of the target's CPU time")->str);
    for (guint i = 0; i < profile->notes->len; i++)
        text__paragraph(out, "Note:     ", profile->notes->pdata[i]);
}

void report__write(const struct views *views, FILE *out)
{
    write_heading(views->profile, out);
    write_cores(views, out);
    write_summary(&views->summary, out);
    write_operations(views, out);
    write_functions(views, out);
    write_reasons(views, out);
    write_missing(views->profile, out);
    write_run(views->profile, out);
}
