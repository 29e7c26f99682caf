/* aeprof's side of the doorbell (doorbell_layout.h). Targets can write to it, so none of it is
 * trusted. */
#pragma once

#include "doorbell_layout.h"
#include "target/maps.h"

/* For doorbell__exempt. Either may be 0. */
struct exec_keys {
    uint64_t program, line;
};

struct ring {
    unsigned reason;
    pid_t tid; /* in our PID namespace, and shown to be the thread that rang */
    struct exec_keys keys;
};

struct doorbell_options {
    void *memory;
    struct file_id file; /* behind `memory`: only a process that maps it may ring */
    /* Called from GLib's default main context. The thread waits until this returns. */
    void (*on_ring)(void *context, const struct ring *ring);
    void *context;
};

struct doorbell;

struct doorbell *doorbell__new(const struct doorbell_options *options);
/* After this, hooks return at once. */
void doorbell__free(struct doorbell *doorbell);

/* Adds to the reasons that hooks ring for. */
void doorbell__want(struct doorbell *doorbell, unsigned reasons);
/* The program or command line with that key no longer rings when it is about to be run. */
void doorbell__exempt(struct doorbell *doorbell, uint64_t key);
void doorbell__exempt_none(struct doorbell *doorbell);
/* Whether any thread has gone on without an answer. */
bool doorbell__missed(struct doorbell *doorbell);
