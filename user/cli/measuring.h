/* The options that say what to profile, and how. The main command and `serve` share them. */
#pragma once

#include "cli/arguments.h"
#include "session/session.h"

#define MEASURING_OPERANDS "-p PID[,PID...] | -a | --cgroup PATH | -- COMMAND [ARG...]"

struct measuring;

struct measuring *measuring__new(unsigned default_frequency);
void measuring__free(struct measuring *measuring);

/* As arguments__parse, with these options before those of `tables`. `argv` must outlive it. */
bool measuring__parse(struct measuring *measuring, const struct syntax *syntax,
                      const GOptionEntry *const *tables, int argc, char **argv, GError **error);
/* Checks what was parsed. `options` borrows from `measuring`; `seconds` is set by --duration. */
bool measuring__read(struct measuring *measuring, struct session_options *options, double *seconds,
                     GError **error);
