/*
 * An HTTP server in GLib's default main context, which never waits for a client. It checks tokens,
 * and limits size, time and concurrency. docs/serve.md has the limits.
 */
#pragma once

#include "serve/address.h"
#include "serve/tokens.h"

struct http;
/* One with a valid token. It lives until it is answered. */
struct request;

struct http_options {
    union address *address; /* as for address__listen */
    struct tokens *tokens;
    const char *certificate, *key; /* PEM texts, or NULL for plain HTTP */
    /* Says that the token file has become unusable. */
    void (*warn)(const GError *error);
};

struct http_handler {
    /* Answers now or later. */
    void (*on_request)(void *context, struct request *request);
    /* Hears of every answer, refusals too. */
    void (*on_answer)(void *context, unsigned status);
    void *context;
};

/* Binds. Clients wait in the kernel's queue until http__serve. It borrows what `options` has. */
struct http *http__new(const struct http_options *options, GError **error);
void http__serve(struct http *http, struct http_handler handler);
/* Every request must have been answered. Gives the answers a moment to reach their clients. */
void http__free(struct http *http);

const char *request__method(const struct request *request);
const char *request__path(const struct request *request);
/* NULL if it is absent. */
const char *request__header(const struct request *request, const char *name);
const char *request__parameter(const struct request *request, const char *name);
/* Whether each of its parameters has a value and one of these names, and stands once. */
bool request__has_only(const struct request *request, const char *const *names);

/* Counts it among the few that may hold much memory, until its answer is sent. False if full. */
bool request__reserve(struct request *request);
/* Calls back once if the client leaves before the answer. NULL takes that back. */
void request__on_hangup(struct request *request, void (*callback)(void *context), void *context);

/* Adds one header to the coming answer. The texts are borrowed. */
void request__set_header(struct request *request, const char *name, const char *value);
/* Takes `body`. */
void request__answer(struct request *request, unsigned status, const char *media_type,
                     GBytes *body);
/* Answers with one line of plain text. */
void request__say(struct request *request, unsigned status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
