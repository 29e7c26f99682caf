/* Errors. A message is one line: what failed, on what, and what to do next. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define AEPROF_ERROR g_quark_from_static_string("aeprof")

/* Sets *error, with `code` (an errno value, or 0) as its code. */
void error__set(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets *error and yields false: `return fail(error, errno, "cannot open %s: %m", path);` */
#define fail(error, code, ...) (error__set(error, code, __VA_ARGS__), false)
