/* Reads from /proc what makes a process an instance of a service. */
#include "target/identity.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/system.h"
#include "target/cgroup.h"
#include "target/threads.h"

#define DELETED " (deleted)"
#define PF_FORKNOEXEC 0x40

static char *link_of(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *target = g_file_read_link(path, NULL);

    if (target && g_str_has_suffix(target, DELETED))
        target[strlen(target) - strlen(DELETED)] = '\0';
    return target;
}

static bool read_origin(struct identity *identity)
{
    uint64_t fields[STAT_FIELDS];

    if (!system__stat(identity->pid, fields))
        return false;
    identity->parent = fields[STAT_PARENT];
    identity->forked = fields[STAT_FLAGS] & PF_FORKNOEXEC;
    identity->start_ms = fields[STAT_START_TICKS] * 1000 / sysconf(_SC_CLK_TCK);
    return true;
}

static uint64_t namespace_of(pid_t pid, int kind)
{
    static const char *const names[NAMESPACE_KINDS] = {"mnt", "pid", "user", "net", "ipc", "uts"};
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", pid, names[kind]);
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static char *owner_of(pid_t pid)
{
    g_autofree char *users = system__status_text(pid, "Uid");
    g_autofree char *groups = system__status_text(pid, "Gid");

    return users && groups ? g_strjoin(" ", users, groups, NULL) : NULL;
}

/* The line of cgroup v2 comes last, and the name of a group cannot hold a newline. */
static char *cgroup_of(pid_t pid)
{
    g_autofree char *text = system__proc_text(pid, "cgroup", NULL);
    g_autofree char *lines = g_strconcat("\n", text, NULL);
    const char *line = strstr(lines, "\n0::");

    return line ? g_strchomp(g_strdup(line + strlen("\n0::"))) : g_strdup("");
}

/* A digest, since command lines and environments hold secrets. NULL if the file is empty. */
static char *digest_of(pid_t pid, const char *name)
{
    gsize length = 0;
    g_autofree char *text = system__proc_text(pid, name, &length);

    return length ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, (guchar *)text, length) : NULL;
}

static char *surroundings_of(pid_t pid)
{
    g_autofree char *environment = digest_of(pid, "environ");
    g_autofree char *directory = link_of(pid, "cwd");

    return g_strconcat(directory ? directory : "", "\n", environment, NULL);
}

struct identity *identity__read(pid_t pid)
{
    struct identity *identity = g_new0(struct identity, 1);
    pid_t tid = threads__living(pid);
    g_autofree char *program_after = NULL;

    identity->pid = pid;
    identity->program = link_of(tid, "exe");
    /* An exec sets the program, then the owner, and the command line last. */
    identity->arguments = digest_of(tid, "cmdline");
    identity->owner = owner_of(tid);
    identity->cgroup = cgroup_of(tid);
    identity->surroundings = surroundings_of(tid);
    for (int kind = 0; kind < NAMESPACE_KINDS; kind++)
        identity->namespaces[kind] = namespace_of(tid, kind);
    program_after = link_of(tid, "exe");
    if (!read_origin(identity) || !identity->program || !identity->arguments || !identity->owner ||
        g_strcmp0(identity->program, program_after) != 0) {
        identity__free(identity);
        return NULL;
    }
    return identity;
}

void identity__free(struct identity *identity)
{
    if (!identity)
        return;
    g_free(identity->program);
    g_free(identity->owner);
    g_free(identity->cgroup);
    g_free(identity->arguments);
    g_free(identity->surroundings);
    g_free(identity);
}

char *identity__program(pid_t tid)
{
    return link_of(tid, "exe");
}

int identity__compare_age(const struct identity *a, const struct identity *b)
{
    return a->start_ms == b->start_ms ? a->pid - b->pid : a->start_ms > b->start_ms ? 1 : -1;
}

bool identity__cgroup_is_renewed(const struct identity *earlier)
{
    AUTO_CLOSE int directory = cgroup__open(earlier->cgroup, NULL);
    g_autoptr(GArray) pids = directory >= 0 ? cgroup__processes(directory) : NULL;

    for (unsigned i = 0; pids && i < pids->len; i++) {
        struct identity member = {.pid = g_array_index(pids, pid_t, i)};

        if (read_origin(&member) && identity__compare_age(&member, earlier) < 0)
            return false;
    }
    return pids && pids->len;
}

/* A container, or a unit with a private /tmp, gets new ones at each start, but keeps its cgroup. */
static bool namespaces_fit(const struct identity *later, const struct identity *earlier)
{
    bool same = true;

    for (int kind = 0; kind < NAMESPACE_KINDS; kind++) {
        uint64_t before = earlier->namespaces[kind], now = later->namespaces[kind], ours;

        if (before == now)
            continue;
        ours = namespace_of(getpid(), kind);
        if (before == ours || now == ours)
            return false;
        same = false;
    }
    return same || identity__cgroup_is_renewed(earlier);
}

bool identity__repeats(const struct identity *later, const struct identity *earlier)
{
    return g_str_equal(later->program, earlier->program) &&
           g_str_equal(later->arguments, earlier->arguments) &&
           g_str_equal(later->owner, earlier->owner) &&
           g_str_equal(later->cgroup, earlier->cgroup) && later->forked == earlier->forked &&
           namespaces_fit(later, earlier);
}

uint64_t identity__now_ms(void)
{
    return system__clock_ns(CLOCK_BOOTTIME) / NS_PER_MS;
}
