/* Small facts about the running system. */
#include "base/system.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <time.h>
#include <unistd.h>

uint64_t system__now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

unsigned system__cpu_count(void)
{
    return MAX(libbpf_num_possible_cpus(), 1);
}

char *system__status_text(pid_t pid, const char *field)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *key = g_strdup_printf("\n%s:", field);
    g_autofree char *text = NULL;
    const char *found;

    if (!g_file_get_contents(path, &text, NULL, NULL) || !(found = strstr(text, key)))
        return NULL;
    found += strlen(key);
    return g_strstrip(g_strndup(found, strcspn(found, "\n")));
}

long system__status_number(pid_t pid, const char *field)
{
    g_autofree char *text = system__status_text(pid, field);

    return text ? strtol(text, NULL, 10) : -1;
}

bool system__is_gone(pid_t id)
{
    return !id || (getpgid(id) < 0 && errno == ESRCH);
}

void system__close(const int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    errno = saved;
}
