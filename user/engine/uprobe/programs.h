/* The loaded uprobe programs, and their maps as user space reads them. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "engine/uprobe/links.h"
#include "probe_types.h"
#include "traffic_types.h"

/* The first slot that is taken, the calibration's. Its group stays closed. */
#define IDLE_PROBE 0

enum per_cpu_map {
    MAP_TALLIES,
    MAP_TIMERS,
    MAP_CPUS,
    MAP_GAUGES,
};

enum slot_kind {
    SLOT_PROBE,
    SLOT_GROUP,
    SLOT_TALLY,
    SLOT_KINDS,
};

struct programs {
    struct probes_bpf *skeleton;
    struct bpf_link *switches, *forks;
    int program;
    bool multi; /* whether it is for uprobe_multi, or else for perf events */
    int alarms;
    int traffic_events, step_functions;
    int steps, type_accounts, open_asks, askers; /* the maps of bpf/asks.h */
    unsigned cpu_count;
    /* Shared with the kernel. */
    struct probe *probes;
    struct group_state *groups;
    struct probe_settings *settings;
    struct traffic_group *traffic_groups;
    struct slots {
        unsigned used, limit;
        GQueue freed;
    } slots[SLOT_KINDS];
};

struct programs *programs__new(bool follows_traffic, GError **error);
void programs__free(struct programs *programs);

/* A request for probes in `file`. */
struct link_request programs__link(const struct programs *programs, pid_t pid, int file);

/* How many more slots of that kind can be taken. */
unsigned programs__room(const struct programs *programs, enum slot_kind kind);
unsigned programs__take(struct programs *programs, enum slot_kind kind);
void programs__give_back(struct programs *programs, enum slot_kind kind, unsigned slot);

/* One value for each CPU. The caller frees them. */
void *programs__read(const struct programs *programs, enum per_cpu_map map, uint32_t key);
void programs__clear(const struct programs *programs, enum per_cpu_map map, uint32_t key);

/* What all hits have cost, on all CPUs. */
struct cpu_state programs__costs(const struct programs *programs);

/* Starts or stops the clocks that timed calls need. */
void programs__set_timing(struct programs *programs, bool timing);
/* Starts or stops the alarms for a process's forks. */
void programs__watch_forks(struct programs *programs, pid_t pid, bool watch);
