/* libmicrohttpd, driven through its epoll descriptor. A connection carries one request. */
#include "serve/http.h"

#include <errno.h>
#include <glib-unix.h>
#include <microhttpd.h>
#include <poll.h>

#define MAX_CLIENTS 64
#define MAX_RESERVED 8
/* The library keeps a request's head and the head of its answer in this. */
#define CLIENT_MEMORY (32 << 10)
#define MAX_BODY_BYTES 1024
/* These run whatever the client does, so that a trickle of bytes holds no place. */
#define RECEIVE_SECONDS 10
#define SEND_SECONDS 60
#define FAREWELL_MS 2000
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

struct http {
    struct http_options options;
    struct http_handler handler;
    struct MHD_Daemon *daemon;
    guint watch, timer;
    GQueue strangers; /* struct request: those that have shown no token yet, the oldest first */
    unsigned clients; /* those that were not cut off */
    unsigned reserved, answered;
    bool tokens_failed;
};

struct request {
    struct http *http;
    struct MHD_Connection *connection;
    int fd;
    const char *method, *path;
    bool cut_off, reserved, suspended;
    guint deadline, hangup;
    void (*on_hangup)(void *context);
    void *context;
    const char *header, *header_value;
    unsigned status; /* 0 until it is answered */
    struct MHD_Response *response;
};

static void run_later(struct http *http, unsigned ms);

static void run(struct http *http)
{
    MHD_UNSIGNED_LONG_LONG ms;

    MHD_run(http->daemon);
    if (MHD_get_timeout(http->daemon, &ms) == MHD_YES)
        run_later(http, ms);
}

static gboolean on_timer(gpointer context)
{
    ((struct http *)context)->timer = 0;
    run(context);
    return G_SOURCE_REMOVE;
}

static void run_later(struct http *http, unsigned ms)
{
    g_clear_handle_id(&http->timer, g_source_remove);
    http->timer = g_timeout_add(ms, on_timer, http);
}

static gboolean on_ready(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                         gpointer context)
{
    run(context);
    return G_SOURCE_CONTINUE;
}

/* The library then sees the connection end, and closes it. */
static void cut_off(struct request *request)
{
    if (request->cut_off)
        return;
    request->cut_off = true;
    request->http->clients--;
    g_queue_remove(&request->http->strangers, request);
    shutdown(request->fd, SHUT_RDWR);
}

static gboolean on_deadline(gpointer context)
{
    ((struct request *)context)->deadline = 0;
    cut_off(context);
    return G_SOURCE_REMOVE;
}

static void set_deadline(struct request *request, unsigned seconds)
{
    g_clear_handle_id(&request->deadline, g_source_remove);
    if (seconds)
        request->deadline = g_timeout_add(seconds * 1000, on_deadline, request);
}

/* When all places are taken, the oldest client without a token makes room. That may be this one. */
static struct request *request__new(struct http *http, struct MHD_Connection *connection)
{
    struct request *request = g_new0(struct request, 1);

    request->http = http;
    request->connection = connection;
    request->fd =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    set_deadline(request, RECEIVE_SECONDS);
    g_queue_push_tail(&http->strangers, request);
    if (++http->clients > MAX_CLIENTS)
        cut_off(g_queue_peek_head(&http->strangers));
    return request;
}

static void request__free(struct request *request)
{
    struct http *http = request->http;

    http->clients -= !request->cut_off;
    http->reserved -= request->reserved;
    http->answered -= request->status != 0;
    g_queue_remove(&http->strangers, request);
    set_deadline(request, 0);
    g_clear_pointer(&request->response, MHD_destroy_response);
    g_free(request);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **request,
                          enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *request = request__new(context, connection);
    else
        request__free(*request);
}

static bool has_token(const struct request *request)
{
    struct http *http = request->http;
    const char *header = request__header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    g_autofree char *offered = header ? tokens__offered(header) : NULL;
    g_autoptr(GError) error = NULL;

    if (!offered)
        return false;
    if (!tokens__refresh(http->options.tokens, &error) && !http->tokens_failed)
        http->options.warn(error);
    http->tokens_failed = error != NULL;
    return tokens__accept(http->options.tokens, offered);
}

/* Refuses what the head alone rules out, so that no such body is read. */
static void screen(struct request *request)
{
    const char *length = request__header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);

    if (!has_token(request)) {
        request__set_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"aeprof\"");
        request__say(request, MHD_HTTP_UNAUTHORIZED,
                     "no valid token; send one from --token-file as a bearer token or a password");
        return;
    }
    g_queue_remove(&request->http->strangers, request);
    if (request__header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) ||
        (length && !g_ascii_string_to_unsigned(length, 10, 0, MAX_BODY_BYTES, NULL, NULL)))
        request__say(request, MHD_HTTP_CONTENT_TOO_LARGE, "no request takes a body; leave it out");
}

/* Called for the head, for each piece of the body, at its end, and again after a suspension. */
static enum MHD_Result on_progress(void *context, struct MHD_Connection *connection,
                                   const char *path, const char *method,
                                   const char *version G_GNUC_UNUSED,
                                   const char *body G_GNUC_UNUSED, size_t *body_size,
                                   void **state G_GNUC_UNUSED)
{
    struct http *http = context;
    struct request *request =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    if (!request->path) {
        request->path = path;
        request->method = method;
        screen(request);
    } else if (*body_size) {
        *body_size = 0;
    } else if (!request->status) {
        set_deadline(request, 0);
        http->handler.on_request(http->handler.context, request);
        request->suspended = !request->status;
        if (request->suspended)
            MHD_suspend_connection(connection);
    }
    if (!request->status)
        return MHD_YES;
    return request->response ? MHD_queue_response(connection, request->status, request->response)
                             : MHD_NO;
}

struct http *http__new(const struct http_options *options, GError **error)
{
    int fd = address__listen(options->address, error);
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)options->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    struct http *http;

    if (fd < 0)
        return NULL;
    http = g_new0(struct http, 1);
    http->options = *options;
    /* The library's own limit leaves room for those that were cut off and are not closed yet. */
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (options->key ? MHD_USE_TLS : 0), 0, NULL, NULL,
        on_progress, http, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, http, MHD_OPTION_CONNECTION_LIMIT, 2 * MAX_CLIENTS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CLIENT_MEMORY, MHD_OPTION_ARRAY,
        options->key ? tls : &tls[G_N_ELEMENTS(tls) - 1], MHD_OPTION_END);
    if (http->daemon)
        return http;
    error__set(error, EINVAL, "%s",
               options->key ? "cannot use --tls-cert and --tls-key; give a certificate and its own "
                              "key, both as PEM, and the key without a password"
                            : "cannot start the HTTP server; raise ulimit -n");
    g_free(http);
    return NULL;
}

static int epoll_fd(struct http *http)
{
    return MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

void http__serve(struct http *http, struct http_handler handler)
{
    http->handler = handler;
    http->watch = g_unix_fd_add(epoll_fd(http), G_IO_IN, on_ready, http);
    run(http);
}

static void refuse(void *context G_GNUC_UNUSED, struct request *request)
{
    request__say(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the agent is ending");
}

void http__free(struct http *http)
{
    gint64 end = g_get_monotonic_time() + FAREWELL_MS * G_TIME_SPAN_MILLISECOND;

    if (!http)
        return;
    http->handler = (struct http_handler){.on_request = refuse};
    while (http->answered && g_get_monotonic_time() < end)
        MHD_run_wait(http->daemon, FAREWELL_MS / 100);
    MHD_stop_daemon(http->daemon);
    g_clear_handle_id(&http->watch, g_source_remove);
    g_clear_handle_id(&http->timer, g_source_remove);
    g_free(http);
}

const char *request__method(const struct request *request)
{
    return request->method;
}

const char *request__path(const struct request *request)
{
    return request->path;
}

const char *request__header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request__parameter(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool request__has_only(const struct request *request, const char *const *names)
{
    int known = 0;

    for (; *names; names++)
        known += request__parameter(request, *names) != NULL;
    return known ==
           MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL);
}

bool request__reserve(struct request *request)
{
    request->reserved = request->http->reserved < MAX_RESERVED;
    request->http->reserved += request->reserved;
    return request->reserved;
}

static gboolean on_hangup(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                          gpointer context)
{
    struct request *request = context;

    request->hangup = 0;
    request->on_hangup(request->context);
    return G_SOURCE_REMOVE;
}

/* The library does not watch a suspended connection. GLib hands the condition on to poll(2). */
void request__on_hangup(struct request *request, void (*callback)(void *context), void *context)
{
    g_clear_handle_id(&request->hangup, g_source_remove);
    request->on_hangup = callback;
    request->context = context;
    if (callback)
        request->hangup = g_unix_fd_add(request->fd, POLLRDHUP, on_hangup, request);
}

void request__set_header(struct request *request, const char *name, const char *value)
{
    request->header = name;
    request->header_value = value;
}

void request__answer(struct request *request, unsigned status, const char *media_type, GBytes *body)
{
    const char *const headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, media_type},
        {MHD_HTTP_HEADER_CONNECTION, "close"},
        {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Frame-Options", "DENY"},
        {request->header, request->header_value},
    };
    struct http *http = request->http;
    gsize size;
    void *bytes = g_bytes_unref_to_data(body, &size);

    request->response = MHD_create_response_from_buffer_with_free_callback(size, bytes, g_free);
    for (size_t i = 0; request->response && i < G_N_ELEMENTS(headers) && headers[i][0]; i++)
        MHD_add_response_header(request->response, headers[i][0], headers[i][1]);
    request->status = status;
    http->answered++;
    request__on_hangup(request, NULL, NULL);
    set_deadline(request, SEND_SECONDS);
    if (http->handler.on_answer)
        http->handler.on_answer(http->handler.context, status);
    if (request->suspended) {
        MHD_resume_connection(request->connection);
        run_later(http, 0);
    }
}

void request__say(struct request *request, unsigned status, const char *format, ...)
{
    GString *text = g_string_new(NULL);
    va_list arguments;

    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    g_string_append_c(text, '\n');
    request__answer(request, status, "text/plain; charset=utf-8", g_string_free_to_bytes(text));
}
