/* Parsing that the subcommands share. */
#include "cli/arguments.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/console.h"
#include "target/threads.h"

static int print_help(GOptionContext *context)
{
    g_autofree char *text = g_option_context_get_help(context, true, NULL);
    g_autoptr(GString) help = g_string_new(text);

    /* The only character of the help that not every terminal can show. */
    g_string_replace(help, "\u2026", "...", 0);
    fputs(help->str, stdout);
    return console__finish();
}

bool arguments__parse(const struct syntax *syntax, const GOptionEntry *const *tables,
                      char ***arguments, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(syntax->operands);
    g_autoptr(GError) cause = NULL;
    gboolean help = false;
    const GOptionEntry help_table[] = {
        {"help", 'h', 0, G_OPTION_ARG_NONE, &help, "Show this help", NULL},
        {0},
    };

    g_set_prgname(syntax->name);
    g_option_context_set_summary(context, syntax->summary);
    g_option_context_set_description(context, syntax->epilogue);
    g_option_context_set_help_enabled(context, false);
    for (; *tables; tables++)
        g_option_context_add_main_entries(context, *tables, NULL);
    g_option_context_add_main_entries(context, help_table, NULL);
    if (!g_option_context_parse_strv(context, arguments, &cause))
        return fail(error, EINVAL, "%s; see %s --help", cause->message, syntax->name);
    if (help)
        exit(print_help(context));
    return true;
}

bool arguments__decimal(const char *option, const char *text, double min, double max, double *value,
                        GError **error)
{
    double number;
    char *end;

    if (!text)
        return true;
    number = g_ascii_strtod(text, &end);
    /* strtod also takes spaces, signs, hexadecimal, "inf" and "nan". */
    if (text[strspn(text, "0123456789.")] || end == text || *end || number < min || number > max)
        return fail(error, EINVAL, "%s cannot be '%s'; give a number from %.10g to %.10g", option,
                    text, min, max);
    *value = number;
    return true;
}

bool arguments__whole(const char *option, const char *text, unsigned min, unsigned max,
                      unsigned *value, GError **error)
{
    guint64 number;

    if (!text)
        return true;
    if (!g_ascii_string_to_unsigned(text, 10, min, max, &number, NULL))
        return fail(error, EINVAL, "%s cannot be '%s'; give a whole number from %u to %u", option,
                    text, min, max);
    *value = number;
    return true;
}

static bool add_pid(const char *text, GArray *pids, GError **error)
{
    unsigned number = 0;
    pid_t pid;

    if (!arguments__whole("a PID", text, 1, G_MAXINT, &number, error))
        return false;
    pid = number;
    if (!threads__check_process(pid, error))
        return false;
    for (guint i = 0; i < pids->len; i++)
        if (g_array_index(pids, pid_t, i) == pid)
            return true;
    g_array_append_val(pids, pid);
    return true;
}

bool arguments__pids(char *const *lists, GArray *pids, GError **error)
{
    for (; lists && *lists; lists++) {
        g_auto(GStrv) texts = g_strsplit(*lists, ",", -1);

        if (!*texts)
            return fail(error, EINVAL, "-p is empty; give the PID of a running process");
        for (char **text = texts; *text; text++)
            if (!add_pid(*text, pids, error))
                return false;
    }
    return true;
}

bool arguments__globs(char *const *globs, GError **error)
{
    for (; globs && *globs; globs++)
        if (!**globs)
            return fail(error, EINVAL, "--func is empty; give a name or a pattern like 'parse_*'");
    return true;
}
