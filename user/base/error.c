/* Errors. */
#include "base/error.h"

void error__set(GError **error, int code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(AEPROF_ERROR, code, format, args));
    va_end(args);
}
