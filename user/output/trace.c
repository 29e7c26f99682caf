/* Chrome's trace events: each thread's samples in the order of time, as calls that begin and end.
 */
#include <inttypes.h>
#include <jansson.h>

#include "output/format.h"
#include "output/text.h"

/* Above any real one, for threads that were merged or that share their ID. */
#define FIRST_SPARE_TID 10000000
/* A call ends this long before the next begins, as readers order events of one time differently. */
#define GAP_NS 1

struct trace {
    const struct profile *profile;
    FILE *out;
    GStringChunk *texts;
    const char **names; /* of the frames, as JSON; equal ones are equal pointers */
    const char *cut;
    double sample_ns;

    /* Of the thread at hand. */
    pid_t pid;
    unsigned tid;
    const struct stack *open; /* or NULL */
    double now_ns;
};

static const char *quote(struct trace *trace, const char *name)
{
    g_autofree char *printable = text__printable(name && *name ? name : "[unnamed]");
    json_auto_t *string = json_string(printable);
    g_autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);

    return g_string_chunk_insert_const(trace->texts, quoted);
}

/* The name at that level of a stack, or NULL past its end. */
static const char *name_at(const struct trace *trace, const struct stack *stack, uint32_t level)
{
    if (!stack)
        return NULL;
    if ((!stack->whole || !stack->depth) && level-- == 0)
        return trace->cut;
    return level < stack->depth ? trace->names[stack->frames[level]] : NULL;
}

static uint32_t shared_levels(const struct trace *trace, const struct stack *a,
                              const struct stack *b)
{
    uint32_t level = 0;

    while (name_at(trace, a, level) && name_at(trace, a, level) == name_at(trace, b, level))
        level++;
    return level;
}

static const struct stack *stack_of(const struct trace *trace, const struct moment *moment)
{
    return &g_array_index(trace->profile->stacks, struct stack, moment->stack);
}

/* The order within a tick is not known, so like stacks are put together. */
static gint compare_moments(gconstpointer left, gconstpointer right, gpointer trace)
{
    const struct moment *x = left, *y = right;
    const struct stack *a = stack_of(trace, x), *b = stack_of(trace, y);
    uint32_t level;

    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    if (x->tick != y->tick)
        return x->tick < y->tick ? -1 : 1;
    level = shared_levels(trace, a, b);
    return g_strcmp0(name_at(trace, a, level), name_at(trace, b, level));
}

static void write_event(const struct trace *trace, char phase, const char *name, double ns)
{
    uint64_t whole = (uint64_t)CLAMP(ns, 0, 0x1p62);

    fprintf(trace->out,
            ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%u,\"ts\":%" PRIu64 ".%03u,\"name\":%s}", phase,
            trace->pid, trace->tid, whole / 1000, (unsigned)(whole % 1000), name);
}

/* Ends the calls that `next` is not in, and begins its others. It may be NULL. */
static void switch_to(struct trace *trace, const struct stack *next)
{
    uint32_t shared = shared_levels(trace, trace->open, next), level = shared;

    while (name_at(trace, trace->open, level))
        level++;
    for (; level > shared; level--)
        write_event(trace, 'E', name_at(trace, trace->open, level - 1), trace->now_ns - GAP_NS);
    for (; name_at(trace, next, level); level++)
        write_event(trace, 'B', name_at(trace, next, level), trace->now_ns);
    trace->open = next;
}

static void write_name(struct trace *trace, const char *of, const char *name)
{
    fprintf(trace->out,
            ",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%u,\"name\":\"%s_name\",\"args\":{\"name\":%s}}",
            trace->pid, trace->tid, of, quote(trace, name));
}

static void begin_thread(struct trace *trace, const struct views *views, uint32_t index,
                         GHashTable *tids)
{
    const struct thread *thread = &g_array_index(trace->profile->threads, struct thread, index);
    bool own = thread->tid > 0 && g_hash_table_add(tids, GINT_TO_POINTER(thread->tid));

    switch_to(trace, NULL);
    trace->pid = thread->pid;
    trace->tid = own ? (unsigned)thread->tid : FIRST_SPARE_TID + index;
    trace->now_ns = 0;
    write_name(trace, "process", thread->pid ? thread->process_name : "[merged]");
    write_name(trace, "thread", g_array_index(views->threads, struct thread_view, index).label);
}

/*
 * A sample lasts as long as it weighs, so that totals are right. It follows the one before without
 * a gap unless that would put it further from its tick than sampling explains.
 */
static void write_moment(struct trace *trace, const struct moment *moment)
{
    double due_ns = moment->tick * trace->profile->tick_ns;

    if (!trace->open || due_ns - trace->now_ns > trace->sample_ns) {
        switch_to(trace, NULL);
        trace->now_ns = due_ns;
    }
    switch_to(trace, stack_of(trace, moment));
    trace->now_ns += moment->samples * trace->sample_ns;
}

/* Without a timeline, all stacks are in one tick. */
static GArray *list_moments(const struct profile *profile)
{
    GArray *moments = g_array_copy(profile->timeline);

    for (uint32_t i = 0; !profile->timeline->len && i < profile->stacks->len; i++) {
        uint64_t samples = g_array_index(profile->stacks, struct stack, i).samples;
        struct moment moment = {0, i, MIN(samples, UINT32_MAX)};

        if (samples)
            g_array_append_val(moments, moment);
    }
    return moments;
}

/* Events take no time, so theirs are drawn to fill the run on the busiest thread. */
static double sample_length(const struct views *views)
{
    uint64_t most = 1;

    if (!views->profile->event.name)
        return views->profile->sample_weight_ns;
    for (unsigned i = 0; i < views->threads->len; i++)
        most = MAX(most, g_array_index(views->threads, struct thread_view, i).samples);
    return views->profile->seconds * 1e9 / (double)most;
}

void trace__write(const struct views *views, FILE *out)
{
    const struct profile *profile = views->profile;
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    g_autofree const char **names = g_new(const char *, profile->frames->len);
    g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) moments = list_moments(profile);
    struct trace trace = {profile, out, texts, names, .sample_ns = sample_length(views)};

    trace.cut = quote(&trace, "[cut]");
    for (unsigned i = 0; i < profile->frames->len; i++)
        names[i] = quote(&trace, g_array_index(profile->frames, struct frame, i).name);
    g_array_sort_with_data(moments, compare_moments, &trace);
    fprintf(out,
            "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"name\":\"aeprof\","
            "\"args\":{\"target\":%s,\"widths\":%s}}",
            quote(&trace, profile->target), quote(&trace, profile->event.name ?: "CPU time"));
    for (unsigned i = 0; i < moments->len && !ferror(out); i++) {
        const struct moment *moment = &g_array_index(moments, struct moment, i);
        uint32_t thread = stack_of(&trace, moment)->thread;

        if (!trace.open || trace.open->thread != thread)
            begin_thread(&trace, views, thread, tids);
        write_moment(&trace, moment);
    }
    switch_to(&trace, NULL);
    fputs("\n]}\n", out);
}
