/* Idle time, atomic operations and contention, in the report and the JSON. */
#include "output/waste.h"

#include <inttypes.h>

#include "output/json.h"
#include "output/text.h"
#include "output/wording.h"

#define REPORT_ROWS 8
#define JSON_ROWS 100
#define SHOWN_FRAMES 4
/* A section needs this many samples, and this share of the time. */
#define NOTABLE_SAMPLES 10
#define NOTABLE_SHARE 0.01

static const struct frame *frame_at(const struct profile *profile, const struct stack *stack,
                                    uint32_t level)
{
    return &g_array_index(profile->frames, struct frame, stack->frames[level]);
}

/* The function that the innermost frame is inlined in, or that frame. */
static uint32_t function_level(const struct profile *profile, const struct stack *stack)
{
    uint32_t level = stack->depth - 1;

    while (level && frame_at(profile, stack, level)->inlined)
        level--;
    return level;
}

static bool is_notable(const struct views *views, double ns)
{
    double weight = views->profile->sample_weight_ns;

    return ns > 0 && ns >= NOTABLE_SAMPLES * weight &&
           ns >= NOTABLE_SHARE * views->waste->total.samples * weight;
}

static struct figure cycles_of(const struct views *views, struct figure ns)
{
    return figure__scale(ns, views->profile->cycles_per_ns);
}

static struct figure idle_share(const struct views *views, const struct time_use *use)
{
    struct figure wall = figure__exact(views->profile->seconds * 1e9);
    struct figure busy = figure__divide(
        figure__add(use->work, figure__add(use->backpressure, use->spin_lock)), wall);

    if (!figure__known(use->parked))
        return use->parked;
    return figure__known(busy) ? figure__estimate(MAX(1 - busy.value, 0), MAX(1 - busy.high, 0),
                                                  MAX(1 - busy.low, 0))
                               : busy;
}

/* An empty cell for no time, so that a column of them goes. */
static char *time_if_any(struct figure ns)
{
    return ns.value > 0 ? wording__time(ns) : NULL;
}

static void write_balance(const struct waste *waste, FILE *out)
{
    const struct worker *workers = (const void *)waste->workers->data;
    g_autofree char *imbalance = wording__percent(waste->imbalance);
    g_autofree char *most = NULL, *least = NULL;

    if (!figure__known(waste->imbalance))
        return;
    most = wording__time(workers[0].work_ns);
    least = wording__time(workers[waste->workers->len - 1].work_ns);
    fprintf(out, "  Imbalance: %s; of %u scheduler threads the busiest worked %s, the least %s\n",
            imbalance, waste->workers->len, most, least);
}

static void write_idle(const struct views *views, FILE *out)
{
    static const char *const headings[] = {"core",         "work",      "spinning", "parked",
                                           "backpressure", "spin lock", "idle%",    NULL};
    const struct waste *waste = views->waste;
    struct table *table;

    if (waste->total.samples < NOTABLE_SAMPLES ||
        (!waste->workers->len && !is_notable(views, waste->total.idle.value)))
        return;
    table = table__new(headings);
    for (unsigned core = 0; core < views->profile->core_count; core++) {
        const struct time_use *use = &waste->cores[core];

        if (!use->samples)
            continue;
        table__take(table, g_strdup_printf("%u", core));
        table__take(table, wording__time(use->work));
        table__take(table, wording__time(use->idle));
        table__take(table, wording__time(use->parked));
        table__take(table, time_if_any(use->backpressure));
        table__take(table, time_if_any(use->spin_lock));
        table__take(table, wording__percent(idle_share(views, use)));
    }
    table__write(table, "Work and Idle Time", out);
    table__free(table);
    write_balance(waste, out);
    if (!figure__known(waste->total.parked))
        text__paragraph(out, "  No parked time: ", waste->total.parked.why);
}

static char *source_text(const struct frame *frame)
{
    g_autofree char *file = frame->file ? g_path_get_basename(frame->file) : NULL;

    return file ? g_strdup_printf("%s:%u", file, frame->line) : NULL;
}

/* At most `count` frames of user code from `level` outwards. */
static char *stack_text(const struct profile *profile, const struct stack *stack, uint32_t level,
                        unsigned count)
{
    GString *text = g_string_new(NULL);

    for (level++; level-- > 0 && count > 0; count--)
        g_string_append_printf(text, "%s%s", text->len ? " < " : "",
                               frame_at(profile, stack, level)->name);
    return g_string_free(text, false);
}

static void add_atomic_row(struct table *table, const struct views *views,
                           const struct atomic_site *site)
{
    const struct stack *stack = site->stack;
    const struct profile *profile = views->profile;
    struct figure each = figure__divide(cycles_of(views, site->ns), site->count);

    table__take(table, wording__percent(site->share));
    table__take(table, wording__time(site->ns));
    table__take(table, figure__known(site->count) ? wording__number(site->count, 0, "") : NULL);
    table__take(table, figure__known(each) ? wording__number(each, 1, "") : NULL);
    table__take(table, source_text(frame_at(profile, stack, stack->depth - 1))
                           ?: g_strdup_printf("0x%" PRIx64, stack->atomic));
    table__take(table, stack_text(profile, stack, stack->depth - 1,
                                  stack->depth - function_level(profile, stack)));
}

static void write_atomics(const struct views *views, FILE *out)
{
    static const char *const headings[] = {"share", "time",      "count", "cycles each",
                                           "<at",   "<function", NULL};
    const struct waste *waste = views->waste;
    g_autofree char *time = wording__time(waste->atomic_ns);
    g_autofree char *share = wording__percent(waste->atomic_share);
    struct table *table;

    if (!is_notable(views, waste->atomic_ns.value))
        return;
    table = table__new(headings);
    for (guint i = 0; i < MIN(waste->atomics->len, REPORT_ROWS); i++)
        add_atomic_row(table, views, &g_array_index(waste->atomics, struct atomic_site, i));
    table__write(table, "Atomic Operations", out);
    table__free(table);
    fprintf(out, "  In all: %s, %s of the time on the CPU\n", time, share);
}

static void add_stall_row(struct table *table, const struct profile *profile,
                          const struct stall *stall)
{
    const struct frame *caller = waste__caller(profile, stall->stack);
    uint32_t level = stall->stack->depth - 1;

    while (caller && frame_at(profile, stall->stack, level) != caller)
        level--;
    table__add(table, stall__kind_name(stall->kind));
    table__take(table, wording__time(stall->ns));
    table__take(table, stall->kind == STALL_FUTEX ? wording__number(stall->count, 0, "") : NULL);
    table__take(table, caller ? source_text(caller) : NULL);
    table__take(table, caller ? stack_text(profile, stall->stack, level, SHOWN_FRAMES) : NULL);
}

static void write_contention(const struct views *views, FILE *out)
{
    static const char *const headings[] = {"<kind", "time", "waits", "<at", "<stack", NULL};
    const struct waste *waste = views->waste;
    const struct figure *ns = waste->stalled_ns;
    struct table *table;

    if (!is_notable(views, ns[STALL_FUTEX].value + ns[STALL_SPIN_LOCK].value +
                               ns[STALL_BACKPRESSURE].value))
        return;
    table = table__new(headings);
    for (guint i = 0; i < MIN(waste->stalls->len, REPORT_ROWS); i++)
        add_stall_row(table, views->profile, &g_array_index(waste->stalls, struct stall, i));
    table__write(table, "Contention", out);
    table__free(table);
    if (waste->stalls->len > REPORT_ROWS)
        fprintf(out, "  and %u more, which --json lists\n", waste->stalls->len - REPORT_ROWS);
}

void waste__write(const struct views *views, FILE *out)
{
    write_idle(views, out);
    write_atomics(views, out);
    write_contention(views, out);
}

static json_t *use_json(const struct views *views, const struct time_use *use)
{
    return json_pack("{so so so so so}", "work_cycles", json__figure(cycles_of(views, use->work)),
                     "spinning_cycles", json__figure(cycles_of(views, use->idle)), "parked_cycles",
                     json__figure(cycles_of(views, use->parked)), "backpressure_cycles",
                     json__figure(cycles_of(views, use->backpressure)), "spin_lock_cycles",
                     json__figure(cycles_of(views, use->spin_lock)));
}

static json_t *idle_json(const struct views *views)
{
    const struct waste *waste = views->waste;
    json_t *cores = json_array(), *workers = json_array();

    for (unsigned core = 0; core < views->profile->core_count; core++) {
        json_t *object = waste->cores[core].samples ? use_json(views, &waste->cores[core]) : NULL;

        if (!object)
            continue;
        json_object_set_new(object, "core", json_integer(core));
        json_array_append_new(cores, object);
    }
    for (guint i = 0; i < waste->workers->len; i++) {
        const struct worker *worker = &g_array_index(waste->workers, struct worker, i);
        pid_t tid = g_array_index(views->profile->threads, struct thread, worker->thread).tid;

        json_array_append_new(workers, json_pack("{si so}", "tid", tid, "work_cycles",
                                                 json__figure(cycles_of(views, worker->work_ns))));
    }
    return json_pack("{so so so so}", "total", use_json(views, &waste->total), "cores", cores,
                     "workers", workers, "imbalance", json__figure(waste->imbalance));
}

static json_t *atomics_json(const struct views *views)
{
    const struct waste *waste = views->waste;
    json_t *sites = json_array();

    for (guint i = 0; i < MIN(waste->atomics->len, JSON_ROWS); i++) {
        const struct atomic_site *site = &g_array_index(waste->atomics, struct atomic_site, i);
        const struct stack *stack = site->stack;
        const struct frame *inner = frame_at(views->profile, stack, stack->depth - 1);
        const struct frame *function =
            frame_at(views->profile, stack, function_level(views->profile, stack));

        json_array_append_new(
            sites, json_pack("{so so so sI so si so so so}", "function", json__text(function->name),
                             "inlined", json__text(inner->inlined ? inner->name : NULL), "object",
                             json__text(inner->object), "address", (json_int_t)stack->atomic,
                             "file", json__text(inner->file), "line", inner->line, "cycles",
                             json__figure(cycles_of(views, site->ns)), "share",
                             json__figure(site->share), "count", json__figure(site->count)));
    }
    return json_pack("{so so so}", "cycles", json__figure(cycles_of(views, waste->atomic_ns)),
                     "share", json__figure(waste->atomic_share), "sites", sites);
}

static json_t *contention_json(const struct views *views)
{
    const struct waste *waste = views->waste;
    json_t *stacks = json_array();

    for (guint i = 0; i < MIN(waste->stalls->len, JSON_ROWS); i++) {
        const struct stall *stall = &g_array_index(waste->stalls, struct stall, i);
        json_t *names = json_array();

        for (uint32_t level = 0; level < stall->stack->depth; level++)
            if (!frame_at(views->profile, stall->stack, level)->kernel)
                json_array_append_new(
                    names, json__text(frame_at(views->profile, stall->stack, level)->name));
        json_array_append_new(stacks,
                              json_pack("{ss so so so}", "kind", stall__kind_name(stall->kind),
                                        "ns", json__figure(stall->ns), "count",
                                        json__figure(stall->count), "stack", names));
    }
    return json_pack("{so so so so so}", "futex_waits", json__figure(waste->futex_waits),
                     "futex_ns", json__figure(waste->stalled_ns[STALL_FUTEX]), "spin_lock_ns",
                     json__figure(waste->stalled_ns[STALL_SPIN_LOCK]), "backpressure_ns",
                     json__figure(waste->stalled_ns[STALL_BACKPRESSURE]), "stacks", stacks);
}

void waste__add_json(const struct views *views, json_t *root)
{
    json_object_set_new(root, "idle", idle_json(views));
    json_object_set_new(root, "atomics", atomics_json(views));
    json_object_set_new(root, "contention", contention_json(views));
}
