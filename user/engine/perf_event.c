/* Opens perf events. */
#include "engine/perf_event.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"

int perf_event__open(struct perf_event_attr attributes, pid_t tid, int cpu)
{
    attributes.size = sizeof attributes;
    return syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static const char *cure_for_refusal(void)
{
    g_autofree char *level = NULL;

    if (geteuid() != 0 &&
        g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &level, NULL, NULL) &&
        strtol(level, NULL, 10) > 2)
        return "run aeprof with sudo, or let users sample their own programs with "
               "'sudo sysctl kernel.perf_event_paranoid=2'";
    return "run aeprof with sudo, or in a privileged container";
}

bool perf_event__failed(GError **error, const char *what)
{
    int code = errno;
    const char *cure = "aeprof needs Linux 5.15 or later, built with CONFIG_PERF_EVENTS=y";

    if (code == EACCES || code == EPERM)
        cure = cure_for_refusal();
    else if (code == EMFILE)
        cure = "raise the hard limit on open files (ulimit -Hn)";
    return fail(error, code, "cannot open a perf event for %s (%s): %s", what, g_strerror(code),
                cure);
}

static void close_element(void *fd)
{
    system__close(fd);
}

GArray *perf_event__new_list(void)
{
    GArray *list = g_array_new(false, false, sizeof(int));

    g_array_set_clear_func(list, close_element);
    return list;
}

void perf_event__enable_all(const GArray *list, bool enabled)
{
    for (unsigned i = 0; i < list->len; i++)
        ioctl(g_array_index(list, int, i), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
              0);
}
