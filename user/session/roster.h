/* The processes whose operations have been counted, each with what is known of it alone. */
#pragma once

#include "engine/uprobe/prober.h"

/* One program in one process. */
struct member {
    pid_t pid;
    char *name;
    uint64_t joined_ns; /* when its counting began, if it had run before that; or 0 */
    GArray *requests;   /* struct probe_request */
    GArray *probed;     /* once it has ended: struct measures, by operation id */
    GArray *debts;      /* what its earlier slices were clamped by */
    bool has_forked;
};

struct roster {
    GQueue members;     /* oldest first */
    GHashTable *latest; /* pid -> struct member */
    GHashTable *shared; /* struct plan -> whether more than one process has run it */
    unsigned ended;     /* how many of the members have */
    uint64_t dropped;   /* ended members that there was no room for */
    uint64_t joiners;
    uint64_t start_ns;
};

struct roster *roster__new(void);
void roster__free(struct roster *roster);
/* Forgets those that have ended. The others count as having been there from the start. */
void roster__reset(struct roster *roster);
/* The same between two slices, after which a binary is shared only by those that run now. */
void roster__next(struct roster *roster);

void roster__add(struct roster *roster, const struct probe_request *request);
/* The process was running when its counting began, at that time. */
void roster__join(struct roster *roster, pid_t pid, uint64_t time_ns);
bool roster__has_joined(const struct roster *roster, pid_t pid);
/* The process has made a copy of itself, which adds to the same hot counters. */
void roster__fork(struct roster *roster, pid_t parent);
/* The process has exited or replaced its program. Takes over `probed`. */
void roster__end(struct roster *roster, pid_t pid, GArray *probed);
/* Forgets a plan, unless a member has it. */
bool roster__release(struct roster *roster, const struct plan *plan);

/* Whether that was before the process joined. */
bool roster__precedes(const struct roster *roster, pid_t pid, uint64_t time_ns);
