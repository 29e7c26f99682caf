/*
 * The keeper: a small process of its own that holds every uprobe. It takes a group out when its
 * time is up or the BPF program has tripped it, even while aeprof is stopped, and it bears the slow
 * closing of links. It ends when aeprof does.
 */
#pragma once

#include "engine/uprobe/links.h"
#include "engine/uprobe/programs.h"

struct keeper_order {
    uint32_t group;
    uint64_t length_ns;  /* how long it stays in, or NEVER. With 0 it is never opened */
    uint64_t entries_ns; /* for how much of that time calls are timed, or NEVER */
    struct link_request link;
};

enum keeper_news_kind {
    NEWS_PLACED,
    NEWS_REMOVED,
};

struct keeper_news {
    enum keeper_news_kind kind;
    uint32_t group;
    uint32_t refused; /* NEWS_PLACED: how many of the probes */
    uint64_t time_ns;
};

struct keeper;

/* `on_news` is called from GLib's default main context, and from the calls below. */
struct keeper *keeper__new(const struct programs *programs,
                           void (*on_news)(void *context, const struct keeper_news *news),
                           void *context, GError **error);
/* Takes everything out, and does not wait for that. */
void keeper__free(struct keeper *keeper);

/* Puts a group in and opens it. Each order brings one NEWS_PLACED, and later one NEWS_REMOVED. */
void keeper__place(struct keeper *keeper, const struct keeper_order *order);
void keeper__remove(struct keeper *keeper, uint32_t group);
/* Returns once every group that was ordered is in place, with all news so far delivered. */
void keeper__sync(struct keeper *keeper);
/* Whether something has killed it, and the probes with it. */
bool keeper__gone(const struct keeper *keeper);
