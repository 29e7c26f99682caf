/* The sum of consecutive slices of one run, in bounded memory. docs/memory.md has the limits. */
#pragma once

#include "model/profile.h"

struct history;

struct history *history__new(void);
void history__free(struct history *history);

/* Copies what it needs. The slice follows the one that was added last. */
void history__add(struct history *history, const struct profile *slice);
/* The slices so far as one run, or NULL before the first. The caller frees it. */
struct profile *history__profile(const struct history *history);
