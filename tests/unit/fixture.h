/* Builds the programs of tests/unit/fixtures in a folder that lasts as long as a test group. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

static char *fixture_folder;

/* Runs a command that must succeed, and returns its output. */
G_GNUC_PRINTF(1, 2) static inline char *fixture__run(const char *format, ...)
{
    g_autofree char *command = NULL;
    char *output = NULL;
    int status = -1;
    va_list args;

    va_start(args, format);
    command = g_strdup_vprintf(format, args);
    va_end(args);
    if (!g_spawn_command_line_sync(command, &output, NULL, &status, NULL) || status)
        fail_msg("%s failed", command);
    return output;
}

static inline char *fixture__path(const char *name)
{
    return g_build_filename(fixture_folder, name, NULL);
}

/* `compiler` includes its flags. Returns the program's path. */
static inline char *fixture__build(const char *compiler, const char *source)
{
    static unsigned serial;
    char *path = g_strdup_printf("%s/program-%u", fixture_folder, serial++);

    g_free(fixture__run("%s -o '%s' tests/unit/fixtures/%s", compiler, path, source));
    return path;
}

static inline int fixture__set_up(void **state)
{
    (void)state;
    fixture_folder = g_dir_make_tmp("aeprof-test-XXXXXX", NULL);
    return !fixture_folder;
}

static inline int fixture__tear_down(void **state)
{
    (void)state;
    g_free(fixture__run("rm -r '%s'", fixture_folder));
    g_free(fixture_folder);
    return 0;
}

/* cmocka's macro has the name of ours. */
#undef fail
