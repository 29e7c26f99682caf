/* Futex waits on locks: the user-space side of bpf/lock_waits.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/wait.h"
#include "sampler_types.h"

struct sampler_bpf;
struct lock_waits;

struct lock_waits_options {
    struct sampler_bpf *programs;
    /* The share of any one CPU that the scheduler hook may take. With 0, it stays in. */
    double budget;
    bool leisurely;
    /* Called only from the functions below, in their caller's thread. */
    void (*on_wait)(void *context, const struct sample_record *record, struct waited waited);
    void *context;
};

/* Call it before loading. */
void lock_waits__prepare(struct sampler_bpf *programs);
/* Attaches the scheduler hook. Sets errno when it fails. */
struct lock_waits *lock_waits__new(const struct lock_waits_options *options);
/* Leaves the hook as it is from now on, so that the programs can be detached. */
void lock_waits__stop(struct lock_waits *waits);
void lock_waits__free(struct lock_waits *waits);

/* Looks for the waits in progress of a process that has just become a target. */
void lock_waits__enrol(struct lock_waits *waits);
/* Takes a RECORD_LOCK_WAIT from the ring. */
void lock_waits__deliver(struct lock_waits *waits, const struct sample_record *record);
/* Call it once the ring has been read up to `until_ns`. Hands on what was cut short by then. */
void lock_waits__flush(struct lock_waits *waits, uint64_t until_ns);
/* Begins the waits in progress anew, such as those of a deadlock, and may hand on their time. */
void lock_waits__cut(struct lock_waits *waits, bool keep);
/* A pause cuts them too. */
void lock_waits__pause(struct lock_waits *waits, bool paused);
/* The longest that one window has stood for since a cut that kept nothing, or 0 if there was no
 * gap.
 */
uint64_t lock_waits__cycle_ns(struct lock_waits *waits);
