/* The JSON: every figure with its kind, interval and method. docs/formats.md has the schema. */
#include <jansson.h>
#include <math.h>

#include "model/groups.h"
#include "model/measures.h"
#include "output/actors.h"
#include "output/findings.h"
#include "output/format.h"
#include "output/json.h"
#include "output/runs.h"
#include "output/traffic.h"
#include "output/tree.h"
#include "output/waste.h"

/* Goes up when a field goes away or changes its meaning. */
#define SCHEMA_VERSION 1
#define LONGEST_WAITS 100

json_t *json__text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

    return valid ? json_string(valid) : json_null();
}

/* Whole numbers are written as integers, so that counts keep every digit. */
json_t *json__number(double number)
{
    if (!isfinite(number))
        return json_null();
    if (number == trunc(number) && fabs(number) < 0x1p63)
        return json_integer((json_int_t)number);
    return json_real(number);
}

json_t *json__figure(struct figure figure)
{
    switch (figure.kind) {
    case FIGURE_EXACT:
        return json_pack("{ss so}", "kind", "exact", "value", json__number(figure.value));
    case FIGURE_ESTIMATE:
        return json_pack("{ss so so so}", "kind", "estimate", "value", json__number(figure.value),
                         "low", json__number(figure.low), "high", json__number(figure.high));
    case FIGURE_LOWER_BOUND:
        if (figure.value > 0)
            return json_pack("{ss so so}", "kind", "lower_bound", "value",
                             json__number(figure.value), "why", json__text(figure.why));
        break;
    case FIGURE_ABSENT:
        break;
    }
    return json_pack("{ss sn so}", "kind", "absent", "value", "why", json__text(figure.why));
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json__text(text));
}

static void set_number(json_t *object, const char *key, double number)
{
    json_object_set_new(object, key, json__number(number));
}

static void set_figure(json_t *object, const char *key, struct figure figure)
{
    json_object_set_new(object, key, json__figure(figure));
}

/* These three return the new value, which its parent owns. */
static json_t *set_object(json_t *parent, const char *key)
{
    json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

static json_t *set_array(json_t *parent, const char *key)
{
    json_object_set_new(parent, key, json_array());
    return json_object_get(parent, key);
}

static json_t *append_object(json_t *array)
{
    json_array_append_new(array, json_object());
    return json_array_get(array, json_array_size(array) - 1);
}

static void fill_methods(json_t *array, unsigned methods)
{
    for (unsigned method = 1; method__name(method); method <<= 1)
        if (methods & method)
            json_array_append_new(array, json_string(method__name(method)));
}

static void fill_measures(json_t *object, const struct measures *measures, bool can_miss)
{
    set_figure(object, "count", measures->count);
    if (can_miss)
        set_figure(object, "misses", measures->misses);
    set_figure(object, "total_cycles", measures->cycles);
    set_figure(object, "avg_cycles", measures__average(measures));
}

static void fill_histogram(json_t *array, const uint64_t *buckets)
{
    for (unsigned i = 0; i < LATENCY_BUCKETS; i++)
        if (buckets[i])
            json_array_append_new(array, json_pack("{so so so}", "from",
                                                   json__number(latency__bucket_start(i)), "to",
                                                   json__number(latency__bucket_start(i + 1)),
                                                   "calls", json__number(buckets[i])));
}

static void set_latency(json_t *parent, const struct latency *latency)
{
    json_t *object;

    if (!latency->calls)
        return;
    object = set_object(parent, "latency_ns");
    set_number(object, "timed_calls", latency->calls);
    set_figure(object, "mean", latency->mean);
    set_figure(object, "p50", latency->p50);
    set_figure(object, "p95", latency->p95);
    set_figure(object, "p99", latency->p99);
    fill_histogram(set_array(object, "histogram"), latency->buckets);
}

static void fill_operation(json_t *object, const struct operation_profile *operation,
                           unsigned core_count)
{
    static const char *const roles[] = {
        [ROLE_QUEUE] = "queue", [ROLE_MESSAGE] = "message",   [ROLE_STEP] = "step",
        [ROLE_SEND] = "send",   [ROLE_FUNCTION] = "function", [ROLE_MARKED] = "marked",
    };
    json_t *cores;

    set_text(object, "name", operation->name);
    set_text(object, "label", operation->label);
    set_text(object, "role", roles[operation->role]);
    json_object_set_new(object, "batch", json_boolean(operation->batch));
    fill_methods(set_array(object, "count_methods"), operation->count_methods);
    fill_methods(set_array(object, "time_methods"), operation->time_methods);
    fill_measures(object, &operation->total, operation->can_miss);
    set_latency(object, &operation->latency);
    cores = set_array(object, "cores");
    for (unsigned core = 0; core < core_count; core++) {
        json_t *row;

        if (!measures__seen(&operation->cores[core]))
            continue;
        row = append_object(cores);
        set_number(row, "core", core);
        fill_measures(row, &operation->cores[core], operation->can_miss);
    }
}

static void fill_summary(json_t *object, const struct summary *summary)
{
    set_text(object, "source", summary->from_sends ? "sends" : "mailboxes");
    set_figure(object, "messages", summary->messages);
    set_figure(object, "avg_cycles", summary->cycles_per_message);
    set_figure(object, "throughput", summary->throughput);
    set_figure(object, "observed_rate", summary->observed_rate);
}

static void fill_wall_time(json_t *object, struct wall_time time)
{
    set_figure(object, "wall_ns", time.wall_ns);
    set_figure(object, "blocked_ns", time.blocked_ns);
    set_figure(object, "runnable_ns", time.runnable_ns);
}

static void fill_waits(json_t *array, const struct views *views)
{
    for (guint i = 0; i < MIN(views->waits->len, LONGEST_WAITS); i++) {
        const struct wait_view *wait = &g_array_index(views->waits, struct wait_view, i);
        json_t *object = append_object(array), *frames = set_array(object, "stack");

        for (uint32_t level = 0; level < wait->stack->depth; level++)
            json_array_append_new(frames,
                                  json__text(g_array_index(views->profile->frames, struct frame,
                                                           wait->stack->frames[level])
                                                 .name));
        set_number(object, "tid",
                   g_array_index(views->profile->threads, struct thread, wait->stack->thread).tid);
        set_figure(object, "count", wait->count);
        set_figure(object, "blocked_ns", wait->time.blocked_ns);
        set_figure(object, "runnable_ns", wait->time.runnable_ns);
    }
}

static void fill_function(json_t *object, const struct function_profile *function, bool has_waits)
{
    set_text(object, "name", function->name);
    set_text(object, "object", function->object);
    if (function->hottest) {
        set_text(object, "file", function->hottest->file);
        set_number(object, "line", function->hottest->line);
    }
    json_object_set_new(object, "kernel", json_boolean(function->kernel));
    set_number(object, "self_samples", function->self_samples);
    set_number(object, "total_samples", function->total_samples);
    set_figure(object, "self_share", function->self_share);
    set_figure(object, "total_share", function->total_share);
    set_figure(object, "self_ns", function->self_ns);
    set_figure(object, "total_ns", function->total_ns);
    if (function->of_events) {
        set_figure(object, "self_events", function->self_events);
        set_figure(object, "total_events", function->total_events);
    }
    if (has_waits) {
        fill_wall_time(set_object(object, "self_time"), function->self_wall);
        fill_wall_time(set_object(object, "total_time"), function->total_wall);
    }
    if (!function->operation)
        return;
    set_figure(object, "calls", function->calls);
    set_figure(object, "ns_per_call", function->ns_per_call);
    set_latency(object, &function->operation->latency);
}

static void fill_threads(json_t *array, const struct views *views)
{
    for (guint i = 0; i < views->threads->len; i++) {
        const struct thread *thread = &g_array_index(views->profile->threads, struct thread, i);
        const struct thread_view *view = &g_array_index(views->threads, struct thread_view, i);
        json_t *object = append_object(array);

        set_number(object, "pid", thread->pid);
        set_number(object, "tid", thread->tid);
        set_text(object, "process", thread->process_name);
        set_text(object, "name", thread->name);
        set_text(object, "cgroup", thread->cgroup);
        set_text(object, "entry", view->entry);
        set_number(object, "samples", view->samples);
        if (views->profile->samples.has_waits)
            fill_wall_time(set_object(object, "time"),
                           waits__wall_time(views->profile, &view->waiting, view->samples));
    }
}

static void fill_groups(json_t *array, const struct views *views, enum grouping grouping)
{
    g_autoptr(GArray) groups = groups__of(views->profile, views->threads, grouping);

    for (guint i = 0; i < groups->len; i++) {
        const struct group_view *group = &g_array_index(groups, struct group_view, i);
        json_t *object = append_object(array);

        if (grouping == BY_PROCESS) {
            set_number(object, "pid", group->first->pid);
            set_text(object, "name", group->first->process_name);
        }
        set_text(object, "cgroup", group->first->cgroup);
        set_number(object, "samples", group->samples);
        set_figure(object, "share", group->share);
        set_figure(object, views->profile->event.name ? "events" : "cpu_ns", group->weight);
    }
}

static void fill_process_counts(json_t *array, const GArray *counts)
{
    for (guint i = 0; i < counts->len; i++) {
        const struct process_count *row = &g_array_index(counts, struct process_count, i);
        json_t *object = append_object(array);

        set_number(object, "pid", row->pid);
        set_text(object, "process", row->process_name);
        set_text(object, "name", row->operation->name);
        set_figure(object, "count", row->count);
        if (row->operation->can_miss)
            set_figure(object, "misses", row->misses);
        set_number(object, "counted_from", row->from_seconds);
    }
}

static void fill_samples(json_t *object, const struct profile *profile)
{
    set_text(object, "event", profile->event.name ?: "cpu-clock");
    if (profile->event.name) {
        set_number(object, "period_events", profile->event.period);
        set_number(object, "weight_events", profile->event.weight);
        set_figure(object, "events", profile__events(profile, profile->samples.kept));
    }
    set_number(object, "period_ns", profile->event.name ? NAN : profile->sample_period_ns);
    set_number(object, "weight_ns", profile->event.name ? NAN : profile->sample_weight_ns);
    set_number(object, "kept", profile->samples.kept);
    set_number(object, "cut", profile->samples.cut);
    set_number(object, "broken", profile->samples.broken);
    set_number(object, "folded", profile->samples.folded);
    set_number(object, "lost", profile->samples.lost);
    set_number(object, "overhead", profile->samples.overhead);
    set_number(object, "disturbed", profile->samples.disturbed);
    set_number(object, "lost_events", profile->samples.lost_events);
    if (profile->samples.has_waits)
        set_number(object, "lost_waits", profile->samples.lost_waits);
}

static void set_remarks(json_t *root, const struct profile *profile)
{
    json_t *missing = set_array(root, "missing"), *notes = set_array(root, "notes");
    json_t *cost = set_object(root, "cost");

    for (guint i = 0; i < profile->missing->len; i++) {
        const struct missing *item = &g_array_index(profile->missing, struct missing, i);
        json_t *object = append_object(missing);

        set_text(object, "name", item->name);
        set_text(object, "why", item->why);
    }
    for (guint i = 0; i < profile->notes->len; i++)
        json_array_append_new(notes, json__text(profile->notes->pdata[i]));
    set_figure(cost, "sampling", profile->sampling_cost);
    set_figure(cost, "uprobes", profile->uprobe_cost);
    set_figure(cost, "hot_counters", profile->hot_counter_cost);
}

void json__write(const struct views *views, FILE *out)
{
    const struct profile *profile = views->profile;
    json_t *root = json_pack("{ss si}", "format", "aeprof", "version", SCHEMA_VERSION), *array;

    set_text(root, "target", profile->target);
    set_number(root, "seconds", profile->seconds);
    set_number(root, "cycles_per_ns", profile->cycles_per_ns);
    set_number(root, "core_count", profile->core_count);
    json_object_set_new(root, "findings", findings__json(views));
    fill_summary(set_object(root, "summary"), &views->summary);
    array = set_array(root, "operations");
    for (guint i = 0; i < views->operations->len; i++)
        fill_operation(append_object(array), views->operations->pdata[i], profile->core_count);
    json_object_set_new(root, "actors", actors__json(profile));
    array = set_array(root, "functions");
    for (guint i = 0; i < views->functions->len; i++)
        fill_function(append_object(array),
                      &g_array_index(views->functions, struct function_profile, i),
                      profile->samples.has_waits);
    fill_threads(set_array(root, "threads"), views);
    fill_groups(set_array(root, "processes"), views, BY_PROCESS);
    fill_groups(set_array(root, "cgroups"), views, BY_CGROUP);
    fill_process_counts(set_array(root, "process_operations"), profile->process_counts);
    if (profile->samples.has_waits)
        fill_waits(set_array(root, "waits"), views);
    waste__add_json(views, root);
    fill_samples(set_object(root, "samples"), profile);
    json_object_set_new(root, "traffic", traffic__json(profile->traffic));
    json_object_set_new(root, "process_tree", tree__json(profile->tree));
    json_object_set_new(root, "runs", runs__json(profile));
    set_remarks(root, profile);
    json_dumpf(root, out, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    fputc('\n', out);
    json_decref(root);
}
