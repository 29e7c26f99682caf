/* Runs xdg-open without our privileges. */
#include "cli/browser.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/invoker.h"

/* The browser outlives us, and must take nothing of ours with it. */
static void detach(gpointer user)
{
    sigset_t none;

    if (user && !launch__become(user))
        _exit(127);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
}

void browser__open(const char *path)
{
    const struct launch_user *user = invoker__get();
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);

    if (!user && (getuid() == 0 || geteuid() == 0)) {
        console__say("no browser is started as root; open %s", absolute);
        return;
    }
    if (user) {
        /* sudo drops this, and a desktop needs it to find its session. */
        g_autofree char *runtime = g_strdup_printf("/run/user/%u", user->uid);

        if (g_file_test(runtime, G_FILE_TEST_IS_DIR))
            g_setenv("XDG_RUNTIME_DIR", runtime, true);
    }
    if (g_spawn_async(NULL, (char *[]){"xdg-open", absolute, NULL}, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                      detach, (gpointer)user, NULL, NULL))
        console__say("opening %s", absolute);
    else
        console__say("cannot run xdg-open, which comes with xdg-utils; open %s", absolute);
}
