/* The text of the live view. It knows no terminal: cli/terminal.c fits it to one. */
#pragma once

#include "model/views.h"

/* Arrays of printable lines, without their newlines. */
struct screen {
    GPtrArray *facts;     /* messages, samples and cost */
    GPtrArray *table;     /* a heading, the operations of all cores and of each, then the reasons */
    GPtrArray *functions; /* a heading and the hottest; empty without samples */
};

/* Both are views of a profile from interval__between. */
struct screen *screen__new(const struct views *operations, const struct views *functions);
void screen__free(struct screen *screen);
