/*
 * Puts back the frame of an operation that has left the stack by a tail call, so that its time
 * includes that callee too. The return address shows who was really called.
 */
#pragma once

#include "session/places.h"

struct tail_calls;

struct tail_calls *tail_calls__new(const struct survey *survey);
void tail_calls__free(struct tail_calls *tail_calls);

/* Learns from one pair of neighbouring frames. Give it every pair before asking. */
void tail_calls__observe(struct tail_calls *tail_calls, const struct location *caller,
                         const struct symbol *callee);

/* An operation's function that stood between two frames. */
struct elided {
    const struct operation *operation; /* NULL if there was none */
    const struct location *entry;      /* NULL if it was one of several */
};

struct elided tail_calls__between(struct tail_calls *tail_calls, const struct location *caller,
                                  const struct symbol *callee);
