/* What aeprof says on standard error. */
#include "cli/console.h"

#include "output/text.h"

static void (*diversion)(void *context, const char *message);
static void *diversion_context;
static int status_width;

void console__divert(void (*sink)(void *context, const char *message), void *context)
{
    diversion = sink;
    diversion_context = context;
}

void console__status(const char *text)
{
    /* Spaces wipe a line on any terminal. Two more cover an echoed ^C. */
    if (status_width)
        fprintf(stderr, "\r%*s\r", status_width + 2, "");
    status_width = *text ? fprintf(stderr, "aeprof: %s", text) : 0;
}

void console__say(const char *format, ...)
{
    g_autofree char *message = NULL, *printable = NULL;
    va_list args;

    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);
    printable = text__printable(message);
    console__status("");
    if (diversion)
        diversion(diversion_context, printable);
    else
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
