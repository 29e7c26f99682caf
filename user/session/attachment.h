/* The running processes of a run: those that were named, their successors, or a cgroup's members.
 */
#pragma once

#include "engine/sampler/sampler.h"
#include "session/counting.h"
#include "session/session.h"

struct attachment;

/* Checks the targets and appends their description. `options` outlives it. */
struct attachment *attachment__new(const struct session_options *options, GString *description,
                                   GError **error);
void attachment__free(struct attachment *attachment);

bool attachment__start(struct attachment *attachment, struct counting *counting,
                       struct sampler *sampler, GError **error);
/* Any process at all has been forked, or has called exec. */
void attachment__birth(struct attachment *attachment, pid_t pid, bool exec);
/* The sampler has seen a fork. `borrows_memory`: as after vfork, so it only goes on to an exec. */
void attachment__forked(struct attachment *attachment, pid_t parent, pid_t child,
                        bool borrows_memory);
/* Looks for members a last time. */
void attachment__stop(struct attachment *attachment);
