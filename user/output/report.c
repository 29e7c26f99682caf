/* The text report. Scripts read its per-core lines and its summary, so their shape is fixed. */
#include <math.h>

#include "model/measures.h"
#include "output/actors.h"
#include "output/findings.h"
#include "output/format.h"
#include "output/groups.h"
#include "output/runs.h"
#include "output/text.h"
#include "output/traffic.h"
#include "output/tree.h"
#include "output/waits.h"
#include "output/waste.h"
#include "output/wording.h"

#define HOTTEST_FUNCTIONS 20
/* A function of the program gets a row too if this share of all time off the CPU is under it. */
#define NOTABLE_WAITING 0.04
#define SUMMARY_INDENT "                  "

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
    if (profile->event.name) {
        g_autofree char *all =
            wording__number(profile__events(profile, profile->samples.kept), 0, "");

        fprintf(out,
                "Event:    %s %s, sampled 1 in %" G_GUINT64_FORMAT
                "; shares and weights are of these, not of time\n",
                all, profile->event.name, profile->event.period);
    }
    fputs("Marks:    ~ an estimate (intervals are 95%), >= a lower bound, n/a not known\n", out);
}

static void write_core_line(const struct operation_profile *operation, unsigned core,
                            int label_width, FILE *out)
{
    const struct measures *measures = &operation->cores[core];
    g_autofree char *label = text__printable(operation->label);
    g_autofree char *count = wording__number(measures->count, 0, "");
    g_autofree char *average = wording__number(measures__average(measures), 2, "");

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
    if (!wording__has_value(messages)) {
        text__paragraph(out, "No message count: ", messages.why);
        return;
    }
    fprintf(out, "Total Messages:   %s%s%.0f\n", wording__mark(messages),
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
    table__take(table, wording__number(operation->total.count, 0, ""));
    table__take(table, interval_text(operation->total.count));
    table__take(table,
                operation->can_miss ? wording__number(operation->total.misses, 0, "") : NULL);
    table__take(table, wording__number(average, 2, ""));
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

static void add_function_row(struct table *table, const struct function_profile *function,
                             bool has_waits)
{
    const struct operation_profile *operation = function->operation;
    struct latency latency = operation ? operation->latency : (struct latency){0};
    bool counted = operation && !operation->batch && !operation->can_miss;

    table__take(table, wording__percent(function->self_share));
    table__take(table, wording__weight(function, false));
    table__take(table, wording__percent(function->total_share));
    table__take(table, wording__weight(function, true));
    add_if(table, has_waits, wording__time(function->total_wall.wall_ns));
    add_if(table, has_waits, wording__time(function->total_wall.blocked_ns));
    add_if(table, has_waits, wording__time(function->total_wall.runnable_ns));
    add_if(table, counted, wording__number(function->calls, 0, ""));
    add_if(table, counted, wording__time(function->ns_per_call));
    add_if(table, latency.calls, wording__time(latency.p50));
    add_if(table, latency.calls, wording__time(latency.p95));
    add_if(table, latency.calls, wording__time(latency.p99));
    table__take(table, wording__function(function));
}

static void write_functions(const struct views *views, FILE *out)
{
    static const char *const headings[] = {"self%",   "self",     "total%",    "total",    "wall",
                                           "blocked", "runnable", "calls",     "per call", "p50",
                                           "p95",     "p99",      "<function", NULL};
    struct table *table = table__new(headings);
    unsigned left_out = 0;
    double waited_ns = 0;

    for (guint i = 0; i < views->waits->len; i++)
        waited_ns += waits__ns(&g_array_index(views->waits, struct wait_view, i).waiting);
    for (guint i = 0; i < views->functions->len; i++) {
        const struct function_profile *function =
            &g_array_index(views->functions, struct function_profile, i);
        bool hot = i < HOTTEST_FUNCTIONS && function->total_samples;
        bool waits =
            !function->kernel && waits__ns(&function->total_waiting) > NOTABLE_WAITING * waited_ns;

        if (hot || waits || function->operation)
            add_function_row(table, function, views->profile->samples.has_waits);
        else
            left_out++;
    }
    table__write(table, "Functions", out);
    table__free(table);
    if (left_out)
        fprintf(out, "  and %u more, which --json lists\n", left_out);
}

static void write_run(const struct profile *profile, FILE *out)
{
    g_autofree char *samples = wording__samples(&profile->samples);
    g_autofree char *cost = wording__cost(profile);
    g_autofree char *sentence = g_strconcat(cost, " of the target's time", NULL);

    fputs("\n=== About This Run ===\n", out);
    text__paragraph(out, "Samples:  ", samples);
    if (profile->samples.lost_waits)
        fprintf(out, "Waits:    %" G_GUINT64_FORMAT " lost, because a buffer was full\n",
                profile->samples.lost_waits);
    if (*cost)
        text__paragraph(out, "Cost:     ", sentence);
    for (guint i = 0; i < profile->notes->len; i++)
        text__paragraph(out, "Note:     ", profile->notes->pdata[i]);
}

void report__write(const struct views *views, FILE *out)
{
    write_heading(views->profile, out);
    findings__write(views, out);
    write_cores(views, out);
    write_summary(&views->summary, out);
    runs__write(views->profile, out);
    write_operations(views, out);
    actors__write(views->profile, out);
    waste__write(views, out);
    groups__write(views, out);
    write_functions(views, out);
    waits__write(views, out);
    traffic__write(views->profile->traffic, out);
    tree__write(views->profile->tree, out);
    wording__write_gaps(views, out);
    write_run(views->profile, out);
}
