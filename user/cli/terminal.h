/* The terminal of the live view: taking it over, its keys, and fitting the text to it. */
#pragma once

#include "base/error.h"
#include "output/screen.h"

/* All texts are printable. */
struct terminal_page {
    const char *title, *state;
    const struct screen *screen; /* NULL before the first figures */
    const char *message;
    const char *keys;
};

struct terminal_handlers {
    void (*on_key)(void *context, int key); /* the scrolling keys do not come here */
    void (*on_change)(void *context);       /* the page must be drawn again */
    void (*on_loss)(void *context);         /* it has hung up; free it */
    void *context;
};

/* A standard descriptor for the terminal that we have in the foreground, or -1. */
int terminal__find(void);
/* Whether we may draw on this descriptor. */
bool terminal__is_ours(int fd);

struct terminal;

/* Fails on a terminal that cannot move its cursor. Keys come from GLib's default main context. */
struct terminal *terminal__new(int fd, const struct terminal_handlers *handlers, GError **error);
/* Puts the terminal back as it was. */
void terminal__free(struct terminal *terminal);

void terminal__draw(struct terminal *terminal, const struct terminal_page *page);
