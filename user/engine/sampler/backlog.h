/* The running processes whose mappings have not been read yet. */
#pragma once

#include "engine/sampler/recorder.h"

struct backlog;

struct backlog *backlog__new(struct recorder *recorder);
void backlog__free(struct backlog *backlog);

/* Takes an array of pid_t. They are read in slices, from GLib's default main context. */
void backlog__add(struct backlog *backlog, const GArray *pids);
/* Reads for about that long. */
void backlog__work(struct backlog *backlog, uint64_t length_ns);
/* Reads that process now, if it is waiting. */
void backlog__hasten(struct backlog *backlog, pid_t pid);
/* Leaves the rest to backlog__hasten. */
void backlog__stop(struct backlog *backlog);
