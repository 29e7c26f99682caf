/* What the report says about processes that could not be counted in the best way. */
#pragma once

#include <sys/types.h>

#include "model/profile.h"

struct notes;

struct notes *notes__new(void);
void notes__free(struct notes *notes);

/* Several processes can share one text. */
G_GNUC_PRINTF(3, 4) void notes__add(struct notes *notes, pid_t pid, const char *format, ...);
/* Forgets those whose processes have all gone, so that a slice tells only of its own time. */
void notes__next(struct notes *notes);
void notes__copy(const struct notes *notes, struct profile *profile);
