/* Shows on standard error that a long run is going on. */
#pragma once

#include <stdbool.h>

struct ticker;

/* `seconds` is the run's length, or 0. A launched command shares standard error with us. */
struct ticker *ticker__new(double seconds, bool launched);
void ticker__free(struct ticker *ticker);

void ticker__set_paused(struct ticker *ticker, bool paused);
