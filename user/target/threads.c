/* The threads of a running process, from /proc. */
#include "target/threads.h"

#include <errno.h>
#include <unistd.h>

#include "base/system.h"

static GArray *ids_in(const char *path)
{
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    GArray *threads = g_array_new(false, false, sizeof(pid_t));
    const char *name;

    while (directory && (name = g_dir_read_name(directory)))
        if (g_ascii_isdigit(name[0]))
            g_array_append_vals(threads, &(pid_t){strtol(name, NULL, 10)}, 1);
    return threads;
}

GArray *threads__list(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);

    return ids_in(path);
}

GArray *threads__processes(void)
{
    return ids_in("/proc");
}

char *threads__name(pid_t tid)
{
    size_t length;
    char *text = system__proc_text(tid, "comm", &length);

    if (text && length > 0)
        text[length - 1] = '\0';
    return text;
}

static bool has_memory(pid_t tid)
{
    return system__status_number(tid, "VmSize") >= 0;
}

pid_t threads__living(pid_t pid)
{
    g_autoptr(GArray) threads = has_memory(pid) ? NULL : threads__list(pid);

    for (unsigned i = 0; threads && i < threads->len; i++)
        if (has_memory(g_array_index(threads, pid_t, i)))
            return g_array_index(threads, pid_t, i);
    return pid;
}

bool threads__check_process(pid_t pid, GError **error)
{
    long leader = system__status_number(pid, "Tgid");
    g_autofree char *state = NULL;

    if (leader < 0)
        return fail(error, ESRCH, "there is no process %d; find the PID with pgrep or ps", pid);
    if (leader != pid)
        return fail(error, EINVAL, "%d is a thread; give its process, -p %ld", pid, leader);
    if (pid == getpid())
        return fail(error, EINVAL, "%d is aeprof itself; give the PID of another process", pid);
    if (has_memory(threads__living(pid)))
        return true;
    state = system__status_text(pid, "State");
    if (!state || strchr("ZX", state[0]))
        return fail(error, ESRCH, "process %d has exited and is a zombie; give one that runs", pid);
    return fail(error, EINVAL, "%d is a kernel thread and has no program; give a user process",
                pid);
}
