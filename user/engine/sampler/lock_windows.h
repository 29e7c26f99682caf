/*
 * The stretches of time in which lock waits are watched, and what a wait in each one stands for.
 * The caller keeps two threads from using them at once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/wait.h"
#include "sampler_types.h"

struct lock_windows;

struct lock_windows *lock_windows__new(void);
void lock_windows__free(struct lock_windows *windows);

/* From then on, each nanosecond that is watched stands for `scale` of them. */
void lock_windows__open(struct lock_windows *windows, uint64_t from_ns, double scale);
/* Forgets those that no wait can end in at `time_ns` or later. */
void lock_windows__prune(struct lock_windows *windows, uint64_t time_ns);
/* Takes a record that has its stack, for a wait in the latest window that will come without. */
void lock_windows__keep_stack(struct lock_windows *windows, struct sample_record *record);

/*
 * Scales up the `waited` of a record, whose time is the end of its wait. Returns a copy of the
 * record with its stack, or NULL if that is lost. A wait that `goes_on` may come again.
 */
struct sample_record *lock_windows__weigh(struct lock_windows *windows,
                                          const struct sample_record *record, bool goes_on,
                                          struct waited *waited);
