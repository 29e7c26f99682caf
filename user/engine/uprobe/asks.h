/* Tells the probes on asks and panics about the actor types, and reads what they saw. */
#pragma once

#include "engine/uprobe/governor.h"

struct asks;

struct asks *asks__new(void);
void asks__free(struct asks *asks);

/* Notes the types of a binary. */
void asks__add_types(struct asks *asks, const struct probe_request *request);
/* Passes on those that the probes do not know yet. */
void asks__publish(struct asks *asks, const struct programs *programs);
/* Notes that the watches of this plan had no probes. */
void asks__miss(struct asks *asks, const struct plan *plan, const char *why);
/* Books what is still waiting in a subject, at a cut or, if `last`, as its probes come out. */
void asks__settle(struct asks *asks, const struct subject *subject, bool last);
/* The process has ended. `programs` may be NULL, here and below. */
void asks__forget(struct asks *asks, const struct programs *programs, pid_t pid);
void asks__reset(struct asks *asks, const struct programs *programs);
/* Takes in what the probes have seen so far. */
void asks__fetch(struct asks *asks, const struct programs *programs);
/* Forgets what was last fetched, and goes on from there. */
void asks__next(struct asks *asks, const struct programs *programs);

/* Fills in the asks and panics of profile->actors, as they were last fetched. */
void asks__read(const struct asks *asks, const struct programs *programs, struct profile *profile);
