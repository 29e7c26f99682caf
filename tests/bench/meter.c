/*
 * Runs a profiler, and accounts for it and for all its helpers, also those that outlive it.
 *
 * `meter FILE TARGET COMMAND...` appends a line of JSON to FILE: `cpu` seconds, peak `memory` in
 * bytes, and when the command `started` and `ended`, by CLOCK_MONOTONIC. Processes that run the
 * file TARGET are left out of the memory; the caller takes off their CPU time. SIGTERM reaches the
 * command as SIGINT.
 */
#include <glib.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct timespec between_looks = {.tv_nsec = 25000000};

/* Processes share libraries and forked pages, so only one of them is charged for what is shared. */
struct memory {
    long private_kib, most_shared_kib, maps_kib;
    GHashTable *map_ids;
};

static long field_of(const char *text, const char *name)
{
    const char *found = strstr(text, name);

    return found ? strtol(found + strlen(name), NULL, 0) : 0;
}

static char *read_proc(long pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%ld/%s", pid, name);
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

/* BPF maps are the kernel's memory. Those that a process maps are among its resident pages. */
static void add_bpf_maps(struct memory *memory, long pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%ld/fdinfo", pid);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);

    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *file = g_strconcat("fdinfo/", name, NULL);
        g_autofree char *text = read_proc(pid, file);
        long type = field_of(text, "map_type:");
        int id = (int)field_of(text, "map_id:");

        if (type != BPF_MAP_TYPE_UNSPEC && type != BPF_MAP_TYPE_RINGBUF &&
            !(field_of(text, "map_flags:") & BPF_F_MMAPABLE) &&
            g_hash_table_add(memory->map_ids, g_memdup2(&id, sizeof(id))))
            memory->maps_kib += field_of(text, "memlock:") / 1024;
    }
}

static void add_process(struct memory *memory, long pid)
{
    g_autofree char *text = read_proc(pid, "smaps_rollup");
    long shared = field_of(text, "Shared_Clean:") + field_of(text, "Shared_Dirty:");

    memory->private_kib += field_of(text, "Rss:") - shared;
    memory->most_shared_kib = MAX(memory->most_shared_kib, shared);
    add_bpf_maps(memory, pid);
}

static long parent_of(long pid)
{
    g_autofree char *text = read_proc(pid, "stat");
    const char *name_end = strrchr(text, ')');

    return name_end ? strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static bool is_descendant(long pid)
{
    while (pid > 1)
        if ((pid = parent_of(pid)) == getpid())
            return true;
    return false;
}

static bool runs(long pid, const char *target)
{
    g_autofree char *link = g_strdup_printf("/proc/%ld/exe", pid);
    g_autofree char *program = g_file_read_link(link, NULL);

    return g_strcmp0(program, target) == 0;
}

/* Not every kernel lists a task's children. A process that is not ours is asked about only once. */
static long memory_kib(const char *target, GHashTable *strangers)
{
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    g_autoptr(GHashTable) map_ids = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, NULL);
    struct memory memory = {.map_ids = map_ids};

    for (const char *name; (name = g_dir_read_name(processes));) {
        long pid = strtol(name, NULL, 10);

        if (g_hash_table_contains(strangers, name))
            continue;
        if (!is_descendant(pid))
            g_hash_table_add(strangers, g_strdup(name));
        else if (!runs(pid, target))
            add_process(&memory, pid);
    }
    return memory.private_kib + memory.most_shared_kib + memory.maps_kib;
}

static pid_t start(char **command, const sigset_t *blocked)
{
    pid_t pid = fork();

    if (pid != 0)
        return pid;
    signal(SIGINT, SIG_DFL); /* a shell ignores it for what it starts in the background */
    sigprocmask(SIG_UNBLOCK, blocked, NULL);
    execvp(command[0], command);
    perror(command[0]);
    _exit(127);
}

/* The kernel knows the peak of the largest process, which the looks may have missed. */
static int write_account(const char *path, long peak_kib, gint64 started_us, gint64 ended_us)
{
    FILE *file = fopen(path, "a");
    struct rusage usage;

    if (!file)
        return -1;
    getrusage(RUSAGE_CHILDREN, &usage);
    fprintf(file, "{\"cpu\": %.6f, \"memory\": %ld, \"started\": %.6f, \"ended\": %.6f}\n",
            (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6,
            MAX(peak_kib, usage.ru_maxrss) * 1024, (double)started_us * 1e-6,
            (double)ended_us * 1e-6);
    return fclose(file);
}

int main(int argc, char **argv)
{
    g_autoptr(GHashTable) strangers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    sigset_t signals;
    long peak_kib = 0;
    gint64 started_us = g_get_monotonic_time(), ended_us = 0;
    int result = EXIT_FAILURE, status;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (argc < 4 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return EXIT_FAILURE;

    pid_t command = start(argv + 3, &signals);
    for (pid_t gone; (gone = waitpid(-1, &status, WNOHANG)) >= 0;) {
        if (gone == command) {
            ended_us = g_get_monotonic_time();
            result = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
        } else if (gone == 0) {
            int received = sigtimedwait(&signals, NULL, &between_looks);
            long kib = received < 0 ? memory_kib(argv[2], strangers) : 0;

            peak_kib = MAX(peak_kib, kib);
            if (received == SIGTERM && !ended_us)
                kill(command, SIGINT);
        }
    }
    return write_account(argv[1], peak_kib, started_us, ended_us) == 0 ? result : EXIT_FAILURE;
}
