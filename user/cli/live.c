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
/* A large profile is gathered less often, so that the view takes at most 1/20 of a CPU. */
#define REST_FACTOR 20
#define MESSAGE_NS (5 * NS_PER_SECOND)

struct live {
    struct live_options options;
    struct terminal *terminal; /* NULL after a hang-up */
    struct profile *profile;   /* at the last update, or NULL */
    struct views *views;
    struct screen *screen;
    double interval_seconds;
    char *title, *message;
    uint64_t message_ns;
    bool paused;
    unsigned timer;
};

static char *state_text(const struct live *live)
{
    double seconds = live->profile ? live->profile->seconds : 0;

    if (live->paused)
        return g_strdup_printf("  PAUSED at %.0f s", seconds);
    if (!live->screen)
        return g_strdup("  measuring...");
    return g_strdup_printf("  last %.1f s of %.0f s", live->interval_seconds, seconds);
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

static void forget_profile(struct live *live)
{
    g_clear_pointer(&live->views, views__free);
    g_clear_pointer(&live->profile, profile__free);
}

static void update(struct live *live)
{
    struct profile *profile = session__profile(live->options.session);
    struct views *views = views__new(profile);
    struct profile *interval = interval__between(live->views, views);
    struct views *interval_views = views__new(interval);
    g_autofree char *target = text__printable(profile->target);

    screen__free(live->screen);
    live->screen = screen__new(interval_views);
    live->interval_seconds = interval->seconds;
    g_free(live->title);
    live->title = g_strconcat("aeprof: ", target, NULL);
    views__free(interval_views);
    profile__free(interval);
    forget_profile(live);
    live->profile = profile;
    live->views = views;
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
    clock_t start = clock();
    /* Only the first update has to read the names of everything. */
    unsigned factor = live->profile ? REST_FACTOR : 0;
    unsigned rest_ms;

    live->timer = 0;
    if (!live->paused)
        update(live);
    rest_ms = (clock() - start) * factor * 1000 / CLOCKS_PER_SEC;
    schedule(live, MAX(rest_ms, INTERVAL_MS));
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
    forget_profile(live);
    screen__free(live->screen);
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
    forget_profile(live);
    g_clear_pointer(&live->screen, screen__free);
    schedule(live, FIRST_INTERVAL_MS);
    draw(live);
}
