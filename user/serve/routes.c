/* The table of paths. No parameter names a target, a probe or a file. */
#include "serve/routes.h"

#include <microhttpd.h>

/* As Go's own endpoint has it. */
#define DEFAULT_PPROF_SECONDS 30
#define MAX_WINDOW_SECONDS 300
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

/* A request that waits for the agent, and then perhaps for the renderer. */
struct pending {
    const struct routes *routes;
    struct request *request;
    const struct format *format;
};

static struct pending *pending__new(struct pending pending)
{
    return g_memdup2(&pending, sizeof(pending));
}

static void on_fresh_metrics(void *context, struct profile *profile G_GNUC_UNUSED,
                             int64_t start_unix_ns G_GNUC_UNUSED)
{
    g_autofree struct pending *pending = context;

    request__answer(pending->request, MHD_HTTP_OK, PROMETHEUS_TEXT,
                    agent__metrics(pending->routes->agent));
}

static void get_metrics(const struct routes *routes, struct request *request)
{
    struct pending *pending = pending__new((struct pending){routes, request, NULL});

    agent__order(routes->agent, (struct errand){ERRAND_FRESHEN, 0, on_fresh_metrics, pending});
}

static void on_rendered(void *context, GBytes *output)
{
    g_autofree struct pending *pending = context;

    if (output)
        request__answer(pending->request, MHD_HTTP_OK, pending->format->media_type, output);
    else
        request__say(pending->request, MHD_HTTP_INTERNAL_SERVER_ERROR,
                     "the agent has no memory for that output; ask for fewer seconds");
}

static void on_profile(void *context, struct profile *profile, int64_t start_unix_ns)
{
    struct pending *pending = context;

    request__on_hangup(pending->request, NULL, NULL);
    renderer__submit(
        pending->routes->renderer,
        (struct rendering){profile, start_unix_ns, pending->format->write, on_rendered, pending});
}

static void on_hangup(void *context)
{
    g_autofree struct pending *pending = context;

    agent__cancel(pending->routes->agent, pending);
    request__say(pending->request, MHD_HTTP_BAD_REQUEST,
                 "the connection was closed before the window ended; keep both directions open");
}

/* Without the parameter, the window lasts `seconds`, and 0 stands for everything so far. */
static void send_profile(const struct routes *routes, struct request *request,
                         const struct format *format, guint64 seconds)
{
    const char *asked = request__parameter(request, "seconds");
    struct pending *pending;

    if (asked && !g_ascii_string_to_unsigned(asked, 10, 1, MAX_WINDOW_SECONDS, &seconds, NULL)) {
        request__say(request, MHD_HTTP_BAD_REQUEST, "seconds must be a whole number from 1 to %d",
                     MAX_WINDOW_SECONDS);
        return;
    }
    if (!request__reserve(request)) {
        request__set_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "5");
        request__say(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "too many profiles are being made or sent; ask again when one has ended");
        return;
    }
    pending = pending__new((struct pending){routes, request, format});
    if (seconds)
        request__on_hangup(request, on_hangup, pending);
    agent__order(routes->agent, (struct errand){seconds ? ERRAND_WINDOW : ERRAND_SO_FAR, seconds,
                                                on_profile, pending});
}

static void get_page(const struct routes *routes, struct request *request)
{
    send_profile(routes, request, format__find("html"), 0);
}

static void get_pprof(const struct routes *routes, struct request *request)
{
    send_profile(routes, request, format__find("pprof"), DEFAULT_PPROF_SECONDS);
}

static void get_profile(const struct routes *routes, struct request *request)
{
    const struct format *format = format__find(request__parameter(request, "format") ?: "text");
    g_autofree char *names = format ? NULL : format__names();

    if (format)
        send_profile(routes, request, format, 0);
    else
        request__say(request, MHD_HTTP_BAD_REQUEST, "no such format; choose from %s", names);
}

static void post_pause(const struct routes *routes, struct request *request)
{
    agent__pause(routes->agent, true);
    request__say(request, MHD_HTTP_OK, "paused");
}

static void post_resume(const struct routes *routes, struct request *request)
{
    agent__pause(routes->agent, false);
    request__say(request, MHD_HTTP_OK, "resumed");
}

static void post_reset(const struct routes *routes, struct request *request)
{
    agent__reset(routes->agent);
    request__say(request, MHD_HTTP_OK, "reset");
}

static const struct route {
    const char *method, *path;
    void (*serve)(const struct routes *routes, struct request *request);
    const char *parameters[3];
} table[] = {
    {"GET", "/", get_page, {0}},
    {"GET", "/metrics", get_metrics, {0}},
    {"GET", "/profile", get_profile, {"seconds", "format"}},
    {"GET", "/debug/pprof/profile", get_pprof, {"seconds"}},
    {"POST", "/pause", post_pause, {0}},
    {"POST", "/resume", post_resume, {0}},
    {"POST", "/reset", post_reset, {0}},
};

static void follow(const struct route *route, const struct routes *routes, struct request *request)
{
    const char *method = request__method(request);
    g_autofree char *parameters = g_strjoinv(" and ", (char **)route->parameters);

    if (!g_str_equal(g_str_equal(method, "HEAD") ? "GET" : method, route->method)) {
        request__set_header(request, MHD_HTTP_HEADER_ALLOW, route->method);
        request__say(request, MHD_HTTP_METHOD_NOT_ALLOWED, "%s takes %s", route->path,
                     route->method);
    } else if (g_str_equal(method, "POST") && request__header(request, MHD_HTTP_HEADER_ORIGIN)) {
        /* A browser would add the password that it remembers to any site's form. */
        request__say(request, MHD_HTTP_FORBIDDEN, "a web page may not steer the agent; use curl");
    } else if (!request__has_only(request, route->parameters)) {
        request__say(request, MHD_HTTP_BAD_REQUEST, "%s takes no parameters%s%s", route->path,
                     *parameters ? " but one value for " : "", parameters);
    } else {
        route->serve(routes, request);
    }
}

static void on_request(void *context, struct request *request)
{
    g_autoptr(GString) known = g_string_new(NULL);

    for (const struct route *route = table; route < table + G_N_ELEMENTS(table); route++) {
        if (g_str_equal(route->path, request__path(request))) {
            follow(route, context, request);
            return;
        }
        g_string_append_printf(known, "\n%s %s", route->method, route->path);
    }
    request__say(request, MHD_HTTP_NOT_FOUND, "no such path; the agent answers:%s", known->str);
}

static void on_answer(void *context, unsigned status)
{
    metrics__count_answer(((struct routes *)context)->metrics, status);
}

struct http_handler routes__handler(struct routes *routes)
{
    return (struct http_handler){on_request, on_answer, routes};
}
