/* Small facts about the running system. */
#include "base/system.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <time.h>
#include <unistd.h>

uint64_t system__clock_ns(clockid_t clock)
{
    struct timespec time = {0};

    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

uint64_t system__now_ns(void)
{
    return system__clock_ns(CLOCK_MONOTONIC);
}

uint64_t system__cpu_ns(pid_t pid)
{
    clockid_t clock;

    return clock_getcpuclockid(pid, &clock) == 0 ? system__clock_ns(clock) : 0;
}

unsigned system__cpu_count(void)
{
    return MAX(libbpf_num_possible_cpus(), 1);
}

char *system__proc_text(pid_t pid, const char *name, size_t *length)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;

    return g_file_get_contents(path, &text, length, NULL) ? text : NULL;
}

bool system__stat(pid_t pid, uint64_t fields[STAT_FIELDS])
{
    g_autofree char *text = system__proc_text(pid, "stat", NULL);
    /* The name, field 2, may hold any character. */
    const char *at = text ? strrchr(text, ')') : NULL;

    for (int field = 3; at && field < STAT_FIELDS; field++) {
        at = strchr(at + 1, ' ');
        fields[field] = at ? strtoull(at, NULL, 10) : 0;
    }
    return at;
}

char *system__status_text(pid_t pid, const char *field)
{
    g_autofree char *text = system__proc_text(pid, "status", NULL);
    g_autofree char *key = g_strdup_printf("\n%s:", field);
    const char *found = text ? strstr(text, key) : NULL;

    if (!found)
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
