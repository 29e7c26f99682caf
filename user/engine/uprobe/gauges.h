/*
 * Gauges: counters that the runtime keeps for itself. A burst slows a saturated program so much
 * that its rate says nothing. But if a word in the runtime's statistics grows one for one with a
 * burst's hits, that word counts the operation between bursts too. No layout is assumed.
 */
#pragma once

#include <sys/types.h>

#include "binary/binary.h"
#include "model/figure.h"
#include "probe_types.h"

#define TOO_HOT                                                                                    \
    "it is so hot that probing it changes the program; use --patch, or launch the program under "  \
    "aeprof"

struct gauge_values {
    uint64_t time_ns; /* 0: there are none */
    uint64_t values[MAX_GAUGES];
};

/* The words of one process that keep growing. */
struct gauges;

/* NULL if the binary has no statistics. The search runs from GLib's default main context. */
struct gauges *gauges__new(struct binary *binary, uint64_t bias, pid_t tid, int memory);
void gauges__free(struct gauges *gauges);

/* Starts a search, unless one is running or has found something. */
void gauges__search(struct gauges *gauges);
bool gauges__searching(const struct gauges *gauges);
/* Copies their addresses, and returns how many there are. */
unsigned gauges__addresses(const struct gauges *gauges, __u64 *addresses);
/* As they were when the search began. */
const struct gauge_values *gauges__first(const struct gauges *gauges);
/* As gauges__latest last had them. */
const struct gauge_values *gauges__last_read(const struct gauges *gauges);
/* As they are now, or were when the process was last seen. */
const struct gauge_values *gauges__latest(struct gauges *gauges);

/* How well each gauge has followed one operation, and how much it has grown. */
struct tracking;

struct tracking *tracking__new(unsigned cpu_count);
void tracking__free(struct tracking *tracking);
void tracking__reset(struct tracking *tracking);

/* Takes in what each CPU read in the burst that opened at `open_ns`. */
void tracking__observe(struct tracking *tracking, const struct gauge_readings *readings,
                       uint64_t open_ns);
/* Whether gauges account for the hits on every CPU. */
bool tracking__matches(const struct tracking *tracking);

/* The growth of the gauges over some stretches of time. */
struct gauge_growth {
    uint64_t time_ns;
    double values[MAX_GAUGES];
};

void gauge_growth__add(struct gauge_growth *growth, const struct gauge_values *from,
                       const struct gauge_values *to);

/*
 * The count over `time_ns`, of which `growth` covers most, on one CPU or with -1 on all. `steps` is
 * the tracking of the process's steps, and either may be NULL. Other operations need more proof
 * than steps do: under probes every step may find a message, so a count of steps passes for
 * receives.
 */
struct figure tracking__estimate(const struct tracking *tracking, const struct gauge_growth *growth,
                                 double time_ns, int cpu, const struct tracking *steps);
