/* The live view's state: the last two profiles, and what is said below them. */
#include "cli/live.h"

#include <time.h>

#include "base/system.h"
#include "cli/console.h"
#include "cli/terminal.h"
#include "model/interval.h"
#include "output/text.h"

#define FIRST_INTERVAL_MS 250
#define INTERVAL_MS 1000
/* Functions take all the stacks. Many are gathered less often, in at most 1/20 of a CPU. */
#define REST_FACTOR 20
#define MESSAGE_NS (5 * NS_PER_SECOND)

struct reading {
    struct profile *profile;
    struct views *views;
};

struct series {
    struct reading last;     /* the whole run, at the last update */
    struct reading interval; /* what that update added */
};

struct live {
    struct live_options options;
    struct terminal *terminal; /* NULL after a hang-up */
    struct series operations, functions;
    uint64_t functions_due_ns;
    struct screen *screen; /* NULL before the first update */
    char *title, *message;
    uint64_t message_ns;
    bool paused;
    unsigned timer;
};

static char *state_text(const struct live *live)
{
    double seconds = live->screen ? live->operations.last.profile->seconds : 0;

    if (live->paused)
        return g_strdup_printf("  PAUSED at %.0f s", seconds);
    if (!live->screen)
        return g_strdup("  measuring...");
    return g_strdup_printf("  last %.1f s of %.0f s", live->operations.interval.profile->seconds,
                           seconds);
}

static char *message_text(const struct live *live)
{
    g_autofree char *line = NULL, *printable = NULL;

    if (live->message && system__now_ns() - live->message_ns < MESSAGE_NS)
        return g_strdup(live->message);
    line = live->options.spool ? spool__last_line(live->options.spool) : NULL;
    printable = text__printable(line);
    return g_strconcat(*printable ? "Output: " : "", printable, NULL);
}

static void draw(void *context)
{
    const struct live *live = context;
    g_autofree char *state = state_text(live), *message = message_text(live);
    g_autofree char *keys = g_strdup_printf(
        "q %s  p %s  r reset  s save  arrows scroll   ~ estimate  >= at least",
        live->options.spool ? "end command" : "quit", live->paused ? "resume" : "pause");
    struct terminal_page page = {live->title, state, live->screen, message, keys};

    if (live->terminal)
        terminal__draw(live->terminal, &page);
}

static void reading__clear(struct reading *reading)
{
    g_clear_pointer(&reading->views, views__free);
    g_clear_pointer(&reading->profile, profile__free);
}

/* Takes over the profile. */
static void reading__set(struct reading *reading, struct profile *profile)
{
    reading__clear(reading);
    *reading = (struct reading){profile, views__new(profile)};
}

static void series__add(struct series *series, struct profile *profile)
{
    struct reading now = {0};

    reading__set(&now, profile);
    reading__set(&series->interval, interval__between(series->last.views, now.views));
    reading__clear(&series->last);
    series->last = now;
}

static void forget_figures(struct live *live)
{
    reading__clear(&live->operations.last);
    reading__clear(&live->operations.interval);
    reading__clear(&live->functions.last);
    reading__clear(&live->functions.interval);
    g_clear_pointer(&live->screen, screen__free);
    live->functions_due_ns = 0;
}

static void update_functions(struct live *live)
{
    /* The first profile alone has to read the names of everything. */
    unsigned factor = live->functions.last.profile ? REST_FACTOR : 0;
    clock_t start = clock();

    series__add(&live->functions, session__profile(live->options.session));
    live->functions_due_ns =
        system__now_ns() + (clock() - start) * factor * (NS_PER_SECOND / CLOCKS_PER_SEC);
}

static void update(struct live *live)
{
    g_autofree char *target = NULL;

    series__add(&live->operations, session__glance(live->options.session));
    if (system__now_ns() >= live->functions_due_ns)
        update_functions(live);
    screen__free(live->screen);
    live->screen = screen__new(live->operations.interval.views, live->functions.interval.views);
    target = text__printable(live->operations.last.profile->target);
    g_free(live->title);
    live->title = g_strconcat("aeprof: ", target, NULL);
}

static gboolean on_timer(gpointer data);

static void schedule(struct live *live, unsigned ms)
{
    g_clear_handle_id(&live->timer, g_source_remove);
    if (live->terminal)
        live->timer = g_timeout_add(ms, on_timer, live);
}

static gboolean on_timer(gpointer data)
{
    struct live *live = data;

    live->timer = 0;
    if (!live->paused)
        update(live);
    schedule(live, INTERVAL_MS);
    draw(live);
    return G_SOURCE_REMOVE;
}

static void on_key(void *context, int key)
{
    static const struct {
        const char *keys;
        enum live_request request;
    } bindings[] = {{"pP ", LIVE_PAUSE}, {"rR", LIVE_RESET}, {"sS", LIVE_SAVE}, {"qQ", LIVE_QUIT}};
    const struct live *live = context;

    for (size_t i = 0; key > 0 && key < 0x80 && i < G_N_ELEMENTS(bindings); i++)
        if (strchr(bindings[i].keys, key))
            live->options.on_request(live->options.context, bindings[i].request);
}

static void on_message(void *context, const char *message)
{
    struct live *live = context;

    g_free(live->message);
    live->message = g_strdup(message);
    live->message_ns = system__now_ns();
    draw(live);
}

static void give_back_terminal(void *context)
{
    struct live *live = context;

    console__divert(NULL, NULL);
    g_clear_handle_id(&live->timer, g_source_remove);
    g_clear_pointer(&live->terminal, terminal__free);
}

struct live *live__new(const struct live_options *options, GError **error)
{
    struct live *live = g_new0(struct live, 1);
    struct terminal_handlers handlers = {on_key, draw, give_back_terminal, live};

    live->options = *options;
    live->title = g_strdup("aeprof");
    live->terminal = terminal__new(options->terminal, &handlers, error);
    if (!live->terminal) {
        live__free(live);
        return NULL;
    }
    console__divert(on_message, live);
    live__restart(live);
    return live;
}

void live__free(struct live *live)
{
    if (!live)
        return;
    give_back_terminal(live);
    forget_figures(live);
    g_free(live->title);
    g_free(live->message);
    g_free(live);
}

void live__set_paused(struct live *live, bool paused)
{
    live->paused = paused;
    schedule(live, INTERVAL_MS);
    draw(live);
}

void live__restart(struct live *live)
{
    forget_figures(live);
    schedule(live, FIRST_INTERVAL_MS);
    draw(live);
}
