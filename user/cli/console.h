/* What aeprof says on standard error, and the statuses that it exits with. */
#pragma once

#include "base/error.h"

/* As env(1) has them, so that they stand apart from most statuses of a command. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

/* Writes one line. Names in it stay text. */
void console__say(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Hands what is said to `sink`, already printable, in place of standard error. NULL ends that. */
void console__divert(void (*sink)(void *context, const char *message), void *context);
/* Rewrites the last line of a terminal with a short text. Saying anything, or "", wipes it. */
void console__status(const char *text);
/* Says the error's message and returns EXIT_OWN_FAILURE. */
int console__fail(const GError *error);
/* Flushes standard output, and returns the exit status: 0 only if all of it was written. */
int console__finish(void);
