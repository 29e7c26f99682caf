/* aeprof serve: an agent that profiles continuously, and answers scrapers. */
#include <errno.h>
#include <signal.h>

#include "base/files.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/course.h"
#include "cli/measuring.h"
#include "serve/routes.h"

/* Enough for a flame graph of a minute, and a prime, so that it keeps step with no timer. */
#define DEFAULT_FREQUENCY 19
#define DEFAULT_ADDRESS "127.0.0.1:9477"
#define MAX_PEM_BYTES (1 << 20)

static const struct syntax syntax = {
    .name = "aeprof serve",
    .operands = "--token-file FILE " MEASURING_OPERANDS,
    .summary = "Profiles continuously, follows a service across restarts, and answers Prometheus\n"
               "and pprof scrapers over HTTP.",
    .epilogue = "Every request needs a token, as a bearer token or a basic-auth password.\n\n"
                "Paths:\n"
                "  GET /metrics                          counters and histograms for Prometheus\n"
                "  GET /debug/pprof/profile?seconds=N    the next N seconds, for pprof\n"
                "  GET /profile?seconds=N&format=F       the next N seconds, in any format\n"
                "  GET /                                 the HTML report so far\n"
                "  POST /pause, /resume, /reset          steer the agent",
};

/* The options as they were typed. */
struct settings {
    char *listen, *token_file, *certificate_file, *key_file;
    gboolean no_tls, quiet;
};

struct server {
    union address address;
    struct tokens *tokens;
    GString *certificate, *key;
    struct http *http;
    struct routes routes;
    struct course course;
};

static bool check_settings(const struct settings *settings, union address *address, GError **error)
{
    if (!address__parse(address, settings->listen ?: DEFAULT_ADDRESS, error))
        return false;
    if (!settings->token_file)
        return fail(error, EINVAL,
                    "serve needs --token-file FILE; make one with "
                    "'(umask 077; head -c 24 /dev/urandom | base64 >FILE)'");
    if (!settings->certificate_file != !settings->key_file)
        return fail(error, EINVAL, "--tls-cert and --tls-key go together; give both");
    if (settings->key_file && settings->no_tls)
        return fail(error, EINVAL,
                    "--tls-cert and --no-tls contradict each other; give one of them");
    if (!settings->key_file && !settings->no_tls && !address__is_loopback(address))
        return fail(error, EINVAL,
                    "on %s, tokens and profiles would cross the network in the clear; give "
                    "--tls-cert and --tls-key, or --no-tls if something else encrypts them",
                    settings->listen);
    return true;
}

static bool read_pem(const char *path, GString **text, GError **error)
{
    if (!path || (*text = files__read(path, MAX_PEM_BYTES, error)))
        return true;
    g_prefix_error(error, "cannot read %s: ", path);
    return false;
}

static void warn(const GError *error)
{
    console__say("%s; until then every request is refused", error->message);
}

/* All that can be wrong with the settings shows before the target is touched. */
static bool open_server(struct server *server, const struct settings *settings, GError **error)
{
    struct http_options options = {.address = &server->address, .warn = warn};

    if (!check_settings(settings, &server->address, error) ||
        !(options.tokens = server->tokens = tokens__new(settings->token_file, error)) ||
        !read_pem(settings->certificate_file, &server->certificate, error) ||
        !read_pem(settings->key_file, &server->key, error))
        return false;
    if (server->key) {
        options.certificate = server->certificate->str;
        options.key = server->key->str;
    }
    server->http = http__new(&options, error);
    return server->http && interrupts__catch(error);
}

/* Open windows get what there is, and their answers are sent. */
static void close_server(struct server *server)
{
    g_clear_pointer(&server->routes.agent, agent__free);
    g_clear_pointer(&server->routes.renderer, renderer__free);
    g_clear_pointer(&server->http, http__free);
    g_clear_pointer(&server->routes.metrics, metrics__free);
    g_clear_pointer(&server->tokens, tokens__free);
    if (server->certificate)
        g_string_free(g_steal_pointer(&server->certificate), true);
    if (server->key)
        g_string_free(g_steal_pointer(&server->key), true);
}

/* A service manager sends SIGHUP to have settings read again, and the tokens always are. */
static void on_interrupt(const struct interrupt *interrupt, void *context)
{
    struct server *server = context;
    struct agent *agent = server->routes.agent;

    if (interrupt->signal == SIGUSR2 && agent)
        agent__pause(agent, !agent__paused(agent));
    else if (interrupt->signal == SIGINT || interrupt->signal == SIGTERM ||
             interrupt->from_terminal)
        course__end_on(&server->course, interrupt);
}

static int run(struct server *server, const struct session_options *options, double seconds,
               bool quiet)
{
    g_autofree char *address = address__text(&server->address);
    struct routes *routes = &server->routes;
    g_autoptr(GError) error = NULL;

    if (!course__start(&server->course, options, &error))
        return course__fail_to_start(error);
    /* Only now, so that a command does not inherit it. */
    signal(SIGPIPE, SIG_IGN);
    interrupts__deliver(on_interrupt, server);
    routes->renderer = renderer__new(&error);
    if (!routes->renderer)
        return console__fail(error);
    routes->metrics = metrics__new();
    routes->agent = agent__new(server->course.session, routes->metrics);
    http__serve(server->http, routes__handler(routes));
    if (!quiet)
        console__say("listening on %s://%s", server->key ? "https" : "http", address);

    course__wait(&server->course, seconds);
    session__stop(server->course.session);
    close_server(server);
    return course__finish(&server->course, quiet);
}

static int serve(struct measuring *measuring, const struct settings *settings)
{
    g_autoptr(GError) error = NULL;
    struct session_options options;
    struct server server = {0};
    double seconds = 0;
    int status;

    if (measuring__read(measuring, &options, &seconds, &error) &&
        open_server(&server, settings, &error)) {
        options.follow_restarts = options.timeline = true;
        status = run(&server, &options, seconds, settings->quiet);
    } else {
        status = console__fail(error);
    }
    close_server(&server);
    session__free(server.course.session);
    return status;
}

int serve__main(int argc, char **argv)
{
    struct measuring *measuring = measuring__new(DEFAULT_FREQUENCY);
    struct settings settings = {0};
    const GOptionEntry serving[] = {
        {"token-file", 0, 0, G_OPTION_ARG_FILENAME, &settings.token_file,
         "Accept the tokens in this file, one on each line", "FILE"},
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &settings.listen,
         "Listen on this address (" DEFAULT_ADDRESS ")", "ADDR:PORT"},
        {"tls-cert", 0, 0, G_OPTION_ARG_FILENAME, &settings.certificate_file,
         "Serve HTTPS with this PEM certificate chain", "FILE"},
        {"tls-key", 0, 0, G_OPTION_ARG_FILENAME, &settings.key_file, "Its PEM private key", "FILE"},
        {"no-tls", 0, 0, G_OPTION_ARG_NONE, &settings.no_tls,
         "Allow plain HTTP on an address other than loopback", NULL},
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &settings.quiet, "Print only errors", NULL},
        {0},
    };
    const GOptionEntry *const tables[] = {serving, NULL};
    g_autoptr(GError) error = NULL;
    int status = measuring__parse(measuring, &syntax, tables, argc, argv, &error)
                     ? serve(measuring, &settings)
                     : console__fail(error);

    g_free(settings.listen);
    g_free(settings.token_file);
    g_free(settings.certificate_file);
    g_free(settings.key_file);
    measuring__free(measuring);
    return status;
}
