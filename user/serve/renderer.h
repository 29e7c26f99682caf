/* Writes outputs in a thread of its own, so that samples are read meanwhile. */
#pragma once

#include "base/error.h"
#include "output/format.h"

struct rendering {
    struct profile *profile; /* the renderer frees it */
    int64_t start_unix_ns;
    format_writer *write;
    /* Called from GLib's default main context. It takes `output`, which is NULL without memory. */
    void (*done)(void *context, GBytes *output);
    void *context;
};

struct renderer;

struct renderer *renderer__new(GError **error);
/* Finishes what was submitted first. */
void renderer__free(struct renderer *renderer);

void renderer__submit(struct renderer *renderer, struct rendering rendering);
