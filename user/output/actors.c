/* Actor types, their handlers and their asks: the busiest for the report, all for the JSON. */
#include "output/actors.h"

#include <math.h>

#include "model/measures.h"

#include "output/json.h"
#include "output/text.h"
#include "output/wording.h"

#define MAX_TYPES_SHOWN 20
#define MAX_HANDLERS_SHOWN 10

static const struct actor_profile *actor_at(const struct profile *profile, unsigned index)
{
    return &g_array_index(profile->actors, struct actor_profile, index);
}

static bool is_zero(struct figure figure)
{
    return figure.kind == FIGURE_EXACT && figure.value == 0;
}

static void add_count(struct table *table, struct figure count)
{
    table__take(table, wording__number(count, 0, ""));
}

static void note_reason(struct reasons *reasons, const char *subject, struct figure figure)
{
    if (!figure__known(figure))
        reasons__add(reasons, subject, figure.why);
}

/* A type is shown as if it were a handler. */
static void add_row(struct table *table, const struct handler_profile *row, bool indented,
                    uint64_t all_samples, struct figure panics)
{
    g_autofree char *file = row->file ? g_path_get_basename(row->file) : NULL;
    bool untyped = g_str_equal(row->name, UNKNOWN_ACTOR);

    table__take(table, g_strconcat(indented ? "  " : "", row->name, NULL));
    table__take(table, untyped ? g_strdup("") : wording__number(row->steps, 0, ""));
    table__take(table, row->samples && figure__known(row->cycles)
                           ? wording__percent(figure__share(row->samples, all_samples))
                           : g_strdup(""));
    table__take(table, row->samples ? wording__number(row->cycles, 0, "") : g_strdup(""));
    table__take(table, row->samples && !untyped
                           ? wording__number(measures__average(&(struct measures){
                                                 .count = row->steps, .cycles = row->cycles}),
                                             1, "")
                           : g_strdup(""));
    table__take(table, panics.value ? wording__number(panics, 0, "") : g_strdup(""));
    table__take(table, file ? g_strdup_printf("%s:%u", file, row->line) : g_strdup(""));
}

/* Returns how many of its handlers were left out. */
static unsigned add_type(struct table *table, struct reasons *reasons,
                         const struct actor_profile *actor, uint64_t all_samples)
{
    const struct handler_profile whole = {.name = actor->name,
                                          .steps = actor->steps,
                                          .cycles = actor->cycles,
                                          .samples = actor->samples};
    unsigned shown = MIN(actor->handlers->len, MAX_HANDLERS_SHOWN);

    add_row(table, &whole, false, all_samples, actor->panics);
    note_reason(reasons, actor->name, actor->steps);
    for (unsigned i = 0; i < shown; i++) {
        const struct handler_profile *handler =
            &g_array_index(actor->handlers, struct handler_profile, i);

        if (is_zero(handler->steps) && !handler->samples)
            continue;
        add_row(table, handler, true, all_samples, figure__exact(0));
        note_reason(reasons, handler->name, handler->steps);
    }
    return actor->handlers->len - shown;
}

static void write_types(const struct profile *profile, struct reasons *reasons, FILE *out)
{
    static const char *const headings[] = {"<actor",      "steps",  "step time", "cycles",
                                           "cycles/step", "panics", "<source",   NULL};
    struct table *table = table__new(headings);
    uint64_t all_samples = 0;
    unsigned left_out = 0;

    for (unsigned i = 0; i < profile->actors->len; i++)
        all_samples += actor_at(profile, i)->samples;
    for (unsigned i = 0; i < profile->actors->len; i++) {
        const struct actor_profile *actor = actor_at(profile, i);

        if (is_zero(actor->steps) && !actor->samples && !actor->panics.value)
            continue;
        if (i < MAX_TYPES_SHOWN || actor->panics.value)
            left_out += add_type(table, reasons, actor, all_samples);
        else
            left_out += 1 + actor->handlers->len;
    }
    table__write(table, "Actors", out);
    table__free(table);
    if (left_out)
        fprintf(out, "  and %u more, which --json lists\n", left_out);
}

static char *waiting_text(const struct ask_profile *asks)
{
    g_autofree char *longest = wording__time(figure__exact(asks->longest_wait_ns));

    return asks->waiting
               ? g_strdup_printf("%" G_GUINT64_FORMAT ", for up to %s", asks->waiting, longest)
               : g_strdup("");
}

static void write_asks(const struct profile *profile, struct reasons *reasons, FILE *out)
{
    static const char *const headings[] = {
        "<target", "asks", "timeouts", "time lost",      "empty", "p50",
        "p95",     "p99",  "max",      "<still waiting", NULL};
    struct table *table = table__new(headings);

    for (unsigned i = 0; i < profile->actors->len; i++) {
        const struct actor_profile *actor = actor_at(profile, i);
        const struct ask_profile *asks = &actor->asks;
        const struct figure times[] = {asks->p50, asks->p95, asks->p99, asks->max};
        g_autofree char *subject = g_strconcat("asks of ", actor->name, NULL);

        if (!actors__was_asked(actor))
            continue;
        table__add(table, actor->name);
        add_count(table, asks->count);
        add_count(table, asks->timeouts);
        table__take(table, asks->timed_out_ns ? wording__time(figure__exact(asks->timed_out_ns))
                                              : g_strdup(""));
        table__take(table, asks->empty.value ? wording__number(asks->empty, 0, "") : g_strdup(""));
        for (size_t t = 0; t < G_N_ELEMENTS(times); t++)
            table__take(table, wording__time(times[t]));
        table__take(table, waiting_text(asks));
        note_reason(reasons, subject, figure__known(asks->count) ? asks->timeouts : asks->count);
    }
    table__write(table, "Asks", out);
    table__free(table);
}

void actors__write(const struct profile *profile, FILE *out)
{
    struct reasons *reasons = reasons__new();

    write_types(profile, reasons, out);
    write_asks(profile, reasons, out);
    reasons__write(reasons, "Not Fully Counted by Actor", out);
    reasons__free(reasons);
}

static json_t *handler_json(const struct handler_profile *handler)
{
    return json_pack("{so so so so so sI}", "name", json__text(handler->name), "file",
                     json__text(handler->file), "line",
                     handler->file ? json_integer(handler->line) : json_null(), "steps",
                     json__figure(handler->steps), "cycles", json__figure(handler->cycles),
                     "samples", (json_int_t)handler->samples);
}

static json_t *asks_json(const struct ask_profile *asks)
{
    return json_pack(
        "{so so so so sI so s{so so so so so}}", "count", json__figure(asks->count), "timeouts",
        json__figure(asks->timeouts), "empty", json__figure(asks->empty), "timed_out_ns",
        json__number(trunc(asks->timed_out_ns)), "waiting", (json_int_t)asks->waiting,
        "longest_wait_ns", json__number(trunc(asks->longest_wait_ns)), "latency_ns", "mean",
        json__figure(asks->mean), "p50", json__figure(asks->p50), "p95", json__figure(asks->p95),
        "p99", json__figure(asks->p99), "max", json__figure(asks->max));
}

json_t *actors__json(const struct profile *profile)
{
    json_t *array = json_array();

    for (unsigned i = 0; i < profile->actors->len; i++) {
        const struct actor_profile *actor = actor_at(profile, i);
        json_t *handlers = json_array();

        for (unsigned h = 0; h < actor->handlers->len; h++)
            json_array_append_new(
                handlers, handler_json(&g_array_index(actor->handlers, struct handler_profile, h)));
        json_array_append_new(
            array,
            json_pack("{so so so sI so so so}", "name", json__text(actor->name), "steps",
                      json__figure(actor->steps), "cycles", json__figure(actor->cycles), "samples",
                      (json_int_t)actor->samples, "panics", json__figure(actor->panics), "asks",
                      asks_json(&actor->asks), "handlers", handlers));
    }
    return array;
}
