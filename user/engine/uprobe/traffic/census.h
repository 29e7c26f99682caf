/*
 * The census of messages, for --actors. Its probes are one more group under the governor, and it
 * pairs the sends that they report with the steps that take the messages.
 */
#pragma once

#include "engine/uprobe/programs.h"
#include "engine/uprobe/traffic/flux.h"
#include "model/traffic.h"

struct census;
/* What the probes of one binary in one process report. */
struct stream;

/* `attached`: the targets were running before. */
struct census *census__new(bool attached);
void census__free(struct census *census);

/* Appends the probes for one binary to `choices`, as selection__make gives them. */
void census__choose(struct census *census, const struct probe_request *request, int memory,
                    GArray *choices);
/* Takes the events of a group of those probes from now on, from GLib's default main context. */
struct stream *census__follow(struct census *census, struct programs *programs,
                              const struct probe_request *request, unsigned group);
/* Some traffic cannot be seen, for a reason that holds until census__next. */
void census__refuse(struct census *census, const char *why);
/* The process has exited or replaced its program. What it sent is kept. */
void census__forget(struct census *census, pid_t pid);
/* Messages go unseen during a pause. */
void census__pause(struct census *census, bool paused);
void census__reset(struct census *census);
/* Forgets what was last read. Backlogs go on, unless messages went unseen. */
void census__next(struct census *census);
/* Ends the time series. */
void census__stop(struct census *census);

void stream__end_burst(struct stream *stream, const struct burst *burst);
/* Brings it up to date. `incomplete` is why some of its probes are not in place, or NULL. */
void stream__settle(struct stream *stream, const struct unseen *unseen, const char *incomplete);

/* Settle the streams first. The caller frees it. */
struct traffic *census__read(struct census *census);
