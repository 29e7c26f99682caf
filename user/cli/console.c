/* What aeprof says on standard error. */
#include "cli/console.h"

#include "output/text.h"

void console__say(const char *format, ...)
{
    g_autofree char *message = NULL, *printable = NULL;
    va_list args;

    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);
    printable = text__printable(message);
    fprintf(stderr, "aeprof: %s\n", printable);
}

int console__fail(const GError *error)
{
    console__say("%s", error->message);
    return EXIT_OWN_FAILURE;
}

int console__finish(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    console__say("cannot write to standard output: %m; send it somewhere else");
    return EXIT_OWN_FAILURE;
}
