/*
 * Parsing that the subcommands share.
 *
 * Options take their values as G_OPTION_ARG_FILENAME. GLib hands those over byte for byte, whereas
 * it converts strings by the locale and reads "010" as an octal number.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct syntax {
    const char *name;     /* "aeprof probes" */
    const char *operands; /* what follows the options in the usage line */
    const char *summary, *epilogue;
};

/*
 * Takes the options out of *arguments, which owns its strings and starts with the command's name.
 * `tables` ends with NULL. For --help it prints the help and exits.
 */
bool arguments__parse(const struct syntax *syntax, const GOptionEntry *const *tables,
                      char ***arguments, GError **error);

/* These two leave *value alone if `text` is NULL. */
bool arguments__decimal(const char *option, const char *text, double min, double max, double *value,
                        GError **error);
bool arguments__whole(const char *option, const char *text, unsigned min, unsigned max,
                      unsigned *value, GError **error);

/* Appends each PID of the comma-separated `lists` once. All must exist. `lists` may be NULL. */
bool arguments__pids(char *const *lists, GArray *pids, GError **error);
/* Checks the patterns of --func, which may be NULL. */
bool arguments__globs(char *const *globs, GError **error);
