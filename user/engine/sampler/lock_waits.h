/* Futex waits on locks: the user-space side of bpf/lock_waits.h. */
#pragma once

#include <stdbool.h>

#include "sampler_types.h"

struct sampler_bpf;

/* Forgets how long the waits in progress have lasted. */
void lock_waits__restart(struct sampler_bpf *programs);
/* A pause hands on the waits that are in progress, such as those of a deadlock. */
void lock_waits__pause(struct sampler_bpf *programs, bool paused,
                       void (*visit)(void *context, const struct sample_record *record),
                       void *context);
