/* The tables of schema.h. In each, ROW is the struct that it describes. */
#include "model/schema.h"

#include "model/measures.h"

#define KIND_OF(member)                                                                            \
    _Generic(((ROW *)0)->member, bool: FIELD_BOOL, int: FIELD_INT, uint32_t: FIELD_U32,            \
             uint64_t: FIELD_U64, double: FIELD_REAL, const char *: FIELD_TEXT,                    \
             struct figure: FIELD_FIGURE)
#define SPECIAL(label, member, what, ...)                                                          \
    {                                                                                              \
        label, FIELD_##what, offsetof(ROW, member), .rule = MERGE_##__VA_ARGS__                    \
    }
#define PLAIN(label, member, how)                                                                  \
    {                                                                                              \
        label, KIND_OF(member), offsetof(ROW, member), .rule = MERGE_##how                         \
    }
#define NESTED(label, member, what, how, of) SPECIAL(label, member, what, how, .shape = &(of))
#define UNSAVED(member) SPECIAL("", member, UNSAVED, APART)
#define FIELDS(...)                                                                                \
    G_STRINGIFY(ROW), sizeof(ROW), .fields = (const struct field[])                                \
    {                                                                                              \
        __VA_ARGS__,                                                                               \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

const char *const figure_kinds[] = {
    [FIGURE_EXACT] = "exact",
    [FIGURE_ESTIMATE] = "estimate",
    [FIGURE_LOWER_BOUND] = "lower_bound",
    [FIGURE_ABSENT] = "absent",
    NULL,
};
static const char *const roles[] = {
    [ROLE_QUEUE] = "queue",
    [ROLE_MESSAGE] = "message",
    [ROLE_STEP] = "step",
    [ROLE_SEND] = "send",
    [ROLE_ANY_SEND] = "any_send",
    [ROLE_FUNCTION] = "function",
    [ROLE_MARKED] = "marked",
    [ROLE_ACTOR] = "actor",
    [ROLE_HANDLER] = "handler",
    [ROLE_PANIC] = "panic",
    NULL,
};
static const char *const activities[] = {
    [ACTIVITY_RUNNING] = "running",
    [ACTIVITY_BLOCKED] = "blocked",
    [ACTIVITY_RUNNABLE] = "runnable",
    [ACTIVITY_CONTENDING] = "contending",
    NULL,
};
static const char *const uses[] = {
    [USE_WORK] = "work",           [USE_SCHEDULING] = "scheduling",
    [USE_IDLE] = "idle",           [USE_BACKPRESSURE] = "backpressure",
    [USE_SPIN_LOCK] = "spin_lock", NULL,
};

static const char *const metrics[] = {
    [METRIC_RUN] = "run",
    [METRIC_FAILED] = "failed",
    [METRIC_WALL] = "wall",
    [METRIC_CPU] = "cpu",
    [METRIC_PEAK] = "peak",
    [METRIC_CROWDING] = "crowding",
    [METRIC_COUNT] = "count",
    [METRIC_CYCLES] = "cycles",
    [METRIC_FUNCTION] = "function",
    [METRIC_LOAD] = "load",
    NULL,
};

static double ran(const void *measures)
{
    return !measures__never_ran(measures);
}

static double timed_calls(const void *latency)
{
    return (double)((const struct latency *)latency)->calls;
}

static double ended_asks(const void *row)
{
    const struct ask_profile *asks = row;
    double seen = 0;

    for (unsigned i = 0; i < LATENCY_BUCKETS; i++)
        seen += (double)asks->buckets[i];
    /* Not every recording has buckets. */
    return seen > 0 || asks->p50.value <= 0 ? seen
                                            : MAX(asks->count.value - (double)asks->waiting, 0);
}

static double edge_messages(const void *edge)
{
    return ((const struct traffic_edge *)edge)->messages.value;
}

static double timed_waits(const void *type)
{
    return (double)((const struct traffic_type *)type)->waits;
}

static double run_seconds(const void *profile)
{
    return ((const struct profile *)profile)->seconds;
}

static void *new_tree(void)
{
    return process_tree__new();
}

static void *new_traffic(void)
{
    return traffic__new();
}

/* clang-format off */
#define ROW struct measures
static const struct shape measures = {FIELDS(
    PLAIN("count", count, SUM),
    PLAIN("misses", misses, SUM),
    PLAIN("cycles", cycles, CYCLES)),
    .weight = ran};
#undef ROW

#define ROW struct latency
static const struct shape latency = {FIELDS(
    PLAIN("calls", calls, SUM),
    PLAIN("mean", mean, MEAN),
    PLAIN("p50", p50, QUANTILE),
    PLAIN("p95", p95, QUANTILE),
    PLAIN("p99", p99, QUANTILE),
    SPECIAL("buckets", buckets, COUNTS, SUM, .length = LATENCY_BUCKETS)),
    .weight = timed_calls};
#undef ROW

#define ROW struct operation_profile
static const struct shape operation = {FIELDS(
    PLAIN("name", name, KEY),
    PLAIN("label", label, FIRST),
    SPECIAL("role", role, CHOICE, KEY, .choices = roles),
    PLAIN("batch", batch, SUM),
    PLAIN("can_miss", can_miss, SUM),
    PLAIN("count_methods", count_methods, BITS),
    PLAIN("time_methods", time_methods, BITS),
    NESTED("total", total, STRUCT, SUM, measures),
    NESTED("cores", cores, CORES, SUM, measures),
    NESTED("latency_ns", latency, STRUCT, SUM, latency))};
#undef ROW

#define ROW struct process_count
static const struct shape process_count = {FIELDS(
    PLAIN("pid", pid, KEY),
    SPECIAL("process", process_name, MAYBE_TEXT, KEY),
    SPECIAL("operation", operation, OPERATION, KEY),
    PLAIN("count", count, SUM),
    PLAIN("misses", misses, SUM),
    PLAIN("from_seconds", from_seconds, MAX))};
#undef ROW

#define ROW struct missing
static const struct shape missing = {FIELDS(
    PLAIN("name", name, KEY),
    PLAIN("why", why, FIRST))};
#undef ROW

#define ROW struct frame
static const struct shape frame = {FIELDS(
    PLAIN("name", name, KEY),
    SPECIAL("object", object, MAYBE_TEXT, KEY),
    SPECIAL("file", file, MAYBE_TEXT, KEY),
    PLAIN("line", line, KEY),
    PLAIN("inlined", inlined, KEY),
    PLAIN("kernel", kernel, KEY))};
#undef ROW

#define ROW struct thread
static const struct shape thread = {FIELDS(
    PLAIN("pid", pid, KEY),
    PLAIN("tid", tid, KEY),
    PLAIN("process", process_name, KEY),
    PLAIN("name", name, KEY),
    SPECIAL("cgroup", cgroup, MAYBE_TEXT, KEY))};
#undef ROW

#define ROW struct stack
static const struct shape stack = {FIELDS(
    PLAIN("thread", thread, APART),
    PLAIN("core", core, FIRST),
    SPECIAL("activity", activity, CHOICE, FIRST, .choices = activities),
    PLAIN("samples", samples, APART),
    PLAIN("waited_ns", waited.ns, SUM),
    PLAIN("waited_variance", waited.variance, SUM),
    PLAIN("waits", waited.count, SUM),
    PLAIN("waits_variance", waited.count_variance, SUM),
    PLAIN("whole", whole, FIRST),
    SPECIAL("use", use, CHOICE, FIRST, .choices = uses),
    PLAIN("worker", worker, FIRST),
    PLAIN("atomic", atomic, FIRST),
    UNSAVED(depth),
    SPECIAL("frames", frames, FRAMES, APART))};
#undef ROW

#define ROW struct moment
static const struct shape moment = {FIELDS(
    PLAIN("tick", tick, APART),
    PLAIN("stack", stack, APART),
    PLAIN("samples", samples, APART))};
#undef ROW

#define ROW struct sampled_event
static const struct shape sampled_event = {FIELDS(
    SPECIAL("name", name, MAYBE_TEXT, FIRST),
    PLAIN("period", period, MAX),
    PLAIN("weight", weight, APART))};
#undef ROW

#define ROW struct sample_counts
static const struct shape sample_counts = {FIELDS(
    PLAIN("kept", kept, SAMPLES),
    PLAIN("cut", cut, SAMPLES),
    PLAIN("broken", broken, SAMPLES),
    PLAIN("folded", folded, SAMPLES),
    PLAIN("lost", lost, SAMPLES),
    PLAIN("overhead", overhead, SAMPLES),
    PLAIN("disturbed", disturbed, SAMPLES),
    PLAIN("lost_events", lost_events, SUM),
    PLAIN("has_waits", has_waits, APART),
    PLAIN("lost_waits", lost_waits, SUM),
    PLAIN("wait_weight_ns", wait_weight_ns, MAX),
    PLAIN("user_mode_only", user_mode_only, SUM),
    PLAIN("has_lock_waits", has_lock_waits, ALL),
    PLAIN("lost_lock_waits", lost_lock_waits, SUM),
    PLAIN("lock_cycle_ns", lock_cycle_ns, MAX))};
#undef ROW

#define ROW struct process_node
static const struct shape process_node = {FIELDS(
    PLAIN("parent", parent, APART),
    PLAIN("pid", pid, APART),
    PLAIN("count", count, APART),
    PLAIN("program", program, APART),
    SPECIAL("command", command, COMMAND, APART),
    SPECIAL("first_command", first_command, COMMAND, APART),
    PLAIN("subshell", subshell, APART),
    PLAIN("start_ns", start_ns, APART),
    PLAIN("end_ns", end_ns, APART),
    PLAIN("wall_ns", wall_ns, APART),
    PLAIN("own_user_ns", own.user_ns, APART),
    PLAIN("own_system_ns", own.system_ns, APART),
    PLAIN("total_user_ns", total.user_ns, APART),
    PLAIN("total_system_ns", total.system_ns, APART),
    PLAIN("peak_bytes", peak_bytes, APART),
    PLAIN("failed", failed, APART),
    PLAIN("running", running, APART),
    PLAIN("status", status, APART),
    PLAIN("has_status", has_status, APART))};
#undef ROW

#define ROW struct process_tree
static const struct shape process_tree = {FIELDS(
    NESTED("nodes", nodes, LIST, APART, process_node),
    SPECIAL("why_alone", why_alone, MAYBE_TEXT, APART),
    PLAIN("lost_events", lost_events, APART),
    UNSAVED(texts),
    UNSAVED(groups)),
    .create = new_tree};
#undef ROW

#define ROW struct handler_profile
static const struct shape handler = {FIELDS(
    PLAIN("name", name, KEY),
    SPECIAL("file", file, MAYBE_TEXT, FIRST),
    PLAIN("line", line, FIRST),
    PLAIN("steps", steps, SUM),
    PLAIN("cycles", cycles, CYCLES),
    PLAIN("samples", samples, SAMPLES))};
#undef ROW

#define ROW struct ask_profile
static const struct shape asks = {FIELDS(
    PLAIN("count", count, SUM),
    PLAIN("timeouts", timeouts, SUM),
    PLAIN("empty", empty, SUM),
    PLAIN("mean", mean, MEAN),
    PLAIN("p50", p50, QUANTILE),
    PLAIN("p95", p95, QUANTILE),
    PLAIN("p99", p99, QUANTILE),
    PLAIN("max", max, MAX),
    SPECIAL("buckets", buckets, COUNTS, SUM, .length = LATENCY_BUCKETS),
    PLAIN("timed_out_ns", timed_out_ns, SUM),
    PLAIN("waiting", waiting, SUM),
    PLAIN("longest_wait_ns", longest_wait_ns, MAX)),
    .weight = ended_asks};
#undef ROW

#define ROW struct actor_profile
static const struct shape actor = {FIELDS(
    PLAIN("name", name, KEY),
    PLAIN("steps", steps, SUM),
    PLAIN("cycles", cycles, CYCLES),
    PLAIN("samples", samples, SAMPLES),
    PLAIN("panics", panics, SUM),
    NESTED("asks", asks, STRUCT, SUM, asks),
    NESTED("handlers", handlers, LIST, SUM, handler))};
#undef ROW

#define ROW struct traffic_edge
static const struct shape traffic_edge = {FIELDS(
    PLAIN("from", from, KEY),
    PLAIN("to", to, KEY),
    PLAIN("from_thread", from_thread, KEY),
    PLAIN("messages", messages, SUM),
    PLAIN("share", share, APART),
    PLAIN("cross_core", cross_core, MEAN)),
    .weight = edge_messages};
#undef ROW

#define ROW struct traffic_type
static const struct shape traffic_type = {FIELDS(
    PLAIN("name", name, KEY),
    PLAIN("in", in, SUM),
    PLAIN("out", out, SUM),
    PLAIN("backlog", backlog, MAX),
    PLAIN("peak", peak, MAX),
    PLAIN("growth", growth, MAX),
    PLAIN("waits", waits, SUM),
    PLAIN("wait_p50", wait_p50, QUANTILE),
    PLAIN("wait_p95", wait_p95, QUANTILE),
    PLAIN("wait_p99", wait_p99, QUANTILE),
    UNSAVED(point_count),
    SPECIAL("points", points, POINTS, APART)),
    .weight = timed_waits};
#undef ROW

#define ROW struct traffic_instance
static const struct shape traffic_instance = {FIELDS(
    PLAIN("type", type, KEY),
    PLAIN("pid", pid, KEY),
    PLAIN("address", address, KEY),
    PLAIN("messages", messages, SUM),
    PLAIN("share", share, APART))};
#undef ROW

#define ROW struct traffic
static const struct shape traffic = {FIELDS(
    SPECIAL("why_none", why_none, MAYBE_TEXT, FIRST),
    PLAIN("sampled", sampled, SUM),
    PLAIN("relative", relative, SUM),
    PLAIN("followed", followed, SUM),
    PLAIN("point_seconds", point_seconds, MAX),
    NESTED("types", types, LIST, SUM, traffic_type),
    NESTED("edges", edges, LIST, SUM, traffic_edge),
    NESTED("instances", instances, LIST, SUM, traffic_instance)),
    .create = new_traffic};
#undef ROW

#define ROW struct run_value
static const struct shape run_value = {FIELDS(
    SPECIAL("metric", metric, CHOICE, APART, .choices = metrics),
    SPECIAL("name", name, MAYBE_TEXT, APART),
    PLAIN("value", value, APART))};
#undef ROW

#define ROW struct atomic_count
static const struct shape atomic_count = {FIELDS(
    SPECIAL("object", object, MAYBE_TEXT, KEY),
    PLAIN("address", address, KEY),
    PLAIN("count", count, SUM))};
#undef ROW

/* Lists are saved in this order: each after those that it refers to, and the largest last. */
#define ROW struct profile
const struct shape profile_shape = {FIELDS(
    PLAIN("target", target, APART),
    PLAIN("seconds", seconds, SUM),
    PLAIN("held_ns", held_ns, SUM),
    PLAIN("cycles_per_ns", cycles_per_ns, FIRST),
    PLAIN("sample_period_ns", sample_period_ns, MAX),
    PLAIN("sample_weight_ns", sample_weight_ns, APART),
    PLAIN("tick_ns", tick_ns, APART),
    PLAIN("core_count", core_count, APART),
    NESTED("event", event, STRUCT, SUM, sampled_event),
    NESTED("samples", samples, STRUCT, SUM, sample_counts),
    PLAIN("sampling_cost", sampling_cost, QUANTILE),
    PLAIN("uprobe_cost", uprobe_cost, QUANTILE),
    PLAIN("hot_counter_cost", hot_counter_cost, QUANTILE),
    SPECIAL("notes", notes, NOTES, SUM),
    NESTED("missing", missing, LIST, SUM, missing),
    NESTED("operations", operations, OPERATIONS, SUM, operation),
    NESTED("process_operations", process_counts, LIST, SUM, process_count),
    NESTED("runs", runs, LIST, APART, run_value),
    NESTED("actors", actors, LIST, SUM, actor),
    NESTED("atomic_counts", atomic_counts, LIST, SUM, atomic_count),
    NESTED("traffic", traffic, OPTIONAL, SUM, traffic),
    NESTED("process_tree", tree, OPTIONAL, APART, process_tree),
    NESTED("frames", frames, LIST, APART, frame),
    NESTED("threads", threads, LIST, APART, thread),
    NESTED("lock_waits", lock_waits, LIST, APART, stack),
    NESTED("stacks", stacks, LIST, APART, stack),
    NESTED("timeline", timeline, LIST, APART, moment),
    UNSAVED(texts),
    UNSAVED(frame_index)),
    .weight = run_seconds};
#undef ROW
/* clang-format on */
