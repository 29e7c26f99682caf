/* The trials behind aeprof doctor. They go through the engines' own code wherever they can. */
#include "cli/checks.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/bpf_support.h"
#include "engine/perf_event.h"
#include "engine/sampler/sampler.h"
#include "engine/sampler/timer.h"
#include "engine/uprobe/links.h"
#include "engine/uprobe/programs.h"
#include "target/hold.h"
#include "target/launch.h"
#include "target/remote.h"
#include "target/trace.h"

#define LOCKDOWN_FILE "/sys/kernel/security/lockdown"

/* The child is a copy of us that waits, and the trials build on each other. */
struct subject {
    const struct finding *findings;
    struct hold hold;
    GArray *maps;
    struct programs *programs;
    struct remote *remote;
};

static char *read_line(const char *path)
{
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

static char *sysctl_text(const char *name)
{
    g_autofree char *path = g_strdelimit(g_strconcat("/proc/sys/", name, NULL), ".", '/');
    g_autofree char *value = read_line(path);

    return value ? g_strdup_printf("%s = %s", name, value) : NULL;
}

static bool needs(const struct subject *subject, enum check check, GError **error)
{
    return !subject->findings[check].error ||
           fail(error, 0, "not tried: see \"%s\" above", subject->findings[check].name);
}

static bool try_btf(G_GNUC_UNUSED struct subject *subject, GError **error)
{
    struct btf *types = btf__load_vmlinux_btf();

    btf__free(types);
    return types ||
           fail(error, 0, "mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

static bool try_bpf(G_GNUC_UNUSED struct subject *subject, GError **error)
{
    return bpf_support__check(error) &&
           (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) == 1 ||
            bpf_support__load_failed(error, errno, "sampling"));
}

static bool try_timer(const struct subject *subject, bool in_kernel, GError **error)
{
    struct perf_event_attr attributes = timer__event(NS_PER_SECOND);
    AUTO_CLOSE int timer = -1;

    attributes.exclude_kernel = !in_kernel;
    timer = perf_event__open(attributes, subject->hold.pid, -1);
    if (timer < 0 && errno == EACCES)
        return fail(error, EACCES,
                    "run aeprof with sudo, or: sudo sysctl kernel.perf_event_paranoid=%d",
                    in_kernel ? 1 : 2);
    return timer >= 0 || perf_event__failed(error, "sampling");
}

static bool try_perf_events(struct subject *subject, GError **error)
{
    return try_timer(subject, false, error);
}

static bool try_kernel_samples(struct subject *subject, GError **error)
{
    return try_timer(subject, true, error);
}

/* The sampler's buffers are what counts against the limit on locked memory. */
static bool try_sampling(struct subject *subject, GError **error)
{
    struct sampler_options options = {.frequency = 1, .binaries = binary_cache__new()};
    struct sampler *sampler =
        needs(subject, CHECK_PERF_EVENTS, error) ? sampler__new(&options, error) : NULL;
    bool works = sampler && sampler__watch(sampler, subject->hold.pid, false, error);

    sampler__free(sampler);
    binary_cache__free(options.binaries);
    return works;
}

/* Where a function of ours is in the program's file. */
static uint64_t file_offset(const GArray *maps, uintptr_t address)
{
    for (unsigned i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);

        if (address >= mapping->start && address < mapping->end)
            return address - mapping->start + mapping->offset;
    }
    return UINT64_MAX;
}

static bool try_uprobes(struct subject *subject, GError **error)
{
    AUTO_CLOSE int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int link = -1;
    /* Neither the child nor we run this function while the probe is in. */
    const uint64_t offset = file_offset(subject->maps, (uintptr_t)checks__clear), cookie = 0;
    struct link_request request = {
        .pid = subject->hold.pid, .file = file, .count = 1, .offsets = &offset, .cookies = &cookie};
    uint32_t refused = 0;

    if (!needs(subject, CHECK_BPF, error) || !(subject->programs = programs__new(false, error)))
        return false;
    request.multi = subject->programs->multi;
    request.program = subject->programs->program;
    return links__open(&request, &link, &refused) == 1 ||
           fail(error, errno,
                "cannot place a uprobe (%m): run aeprof with sudo, on a kernel built with "
                "CONFIG_UPROBE_EVENTS=y");
}

static bool try_uprobe_multi(struct subject *subject, GError **error)
{
    return needs(subject, CHECK_UPROBES, error) &&
           (subject->programs->multi ||
            fail(error, 0,
                 "probes come and go slowly, so more counts of hot sites are withheld: use "
                 "--patch, or Linux 6.10 or later"));
}

/* Yama tells a process's ancestors from all others, so a sibling stands in for an attach. */
static bool try_trace_other(struct subject *subject, GError **error)
{
    pid_t sibling = fork();
    int status = 0;

    if (sibling == 0)
        _exit(trace__seize(subject->hold.pid, 0) ? 0 : errno);
    if (sibling < 0 || TEMP_FAILURE_RETRY(waitpid(sibling, &status, 0)) < 0)
        return fail(error, errno, "cannot start a process to try it: %m");
    return status == 0 || fail(error, EPERM,
                               "run aeprof with sudo, or: sudo sysctl kernel.yama.ptrace_scope=0 "
                               "(3 lasts until a reboot); a container needs CAP_SYS_PTRACE");
}

static bool try_trace_child(struct subject *subject, GError **error)
{
    bool stopped = hold__stop(&subject->hold, NULL);

    hold__release(&subject->hold);
    return stopped || fail(error, EPERM,
                           "run aeprof with sudo and outside any debugger, or: sudo sysctl "
                           "kernel.yama.ptrace_scope=1 (3 lasts until a reboot)");
}

/* Handing over a descriptor takes all that patching does: memory, system calls and pidfd_getfd. */
static bool try_hot_counters(struct subject *subject, GError **error)
{
    AUTO_CLOSE int gift = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int result;

    if (!needs(subject, CHECK_TRACE_CHILD, error) || !hold__stop(&subject->hold, error) ||
        !(subject->remote = remote__begin(subject->hold.tid, subject->maps, true, error)))
        return false;
    result = remote__give(subject->remote, gift);
    return result >= 0 ||
           fail(error, -result,
                "cannot hand a process its counters (%s): a container needs CAP_SYS_PTRACE",
                g_strerror(-result));
}

static bool try_rseq(struct subject *subject, GError **error)
{
    uint32_t signature;
    int32_t offset;

    return needs(subject, CHECK_HOT_COUNTERS, error) &&
           (remote__rseq(subject->remote, &offset, &signature) ||
            fail(error, 0,
                 "hot counters use slower locked additions: use glibc 2.35 or later, without "
                 "glibc.pthread.rseq=0 in GLIBC_TUNABLES"));
}

static bool try_lockdown(G_GNUC_UNUSED struct subject *subject, GError **error)
{
    g_autofree char *modes = read_line(LOCKDOWN_FILE);

    return !modes || !strstr(modes, "[confidentiality]") ||
           fail(error, 0,
                "this mode keeps BPF programs from reading kernel memory: boot with "
                "lockdown=integrity");
}

static bool try_kernel_names(struct subject *subject, GError **error)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    bool shown = false;
    char line[1024];

    /* Per-CPU variables may come first, and their addresses are offsets. */
    while (file && fgets(line, sizeof(line), file)) {
        if (strstr(line, " T ")) {
            shown = strtoull(line, NULL, 16) != 0;
            break;
        }
    }
    if (file)
        fclose(file);
    return shown || needs(subject, CHECK_BPF, NULL) ||
           fail(error, 0, "kernel frames have no names: run aeprof with sudo");
}

static bool try_cgroup(G_GNUC_UNUSED struct subject *subject, GError **error)
{
    static const char *const places[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    struct statfs system;

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (statfs(places[i], &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC)
            return true;
    return fail(error, 0, "--cgroup needs it: sudo mount -t cgroup2 none DIRECTORY, or use -p");
}

static const struct {
    const char *name;
    bool (*try)(struct subject *subject, GError **error);
    const char *sysctl;
} trials[CHECK_COUNT] = {
    [CHECK_BTF] = {"BTF", try_btf, NULL},
    [CHECK_BPF] = {"BPF", try_bpf, NULL},
    [CHECK_PERF_EVENTS] = {"perf events", try_perf_events, "kernel.perf_event_paranoid"},
    [CHECK_KERNEL_SAMPLES] = {"samples in the kernel", try_kernel_samples, NULL},
    [CHECK_SAMPLING] = {"sampling", try_sampling, NULL},
    [CHECK_UPROBES] = {"uprobes", try_uprobes, NULL},
    [CHECK_UPROBE_MULTI] = {"uprobe_multi", try_uprobe_multi, NULL},
    [CHECK_TRACE_CHILD] = {"ptrace of a child", try_trace_child, NULL},
    [CHECK_TRACE_OTHER] = {"ptrace of others", try_trace_other, "kernel.yama.ptrace_scope"},
    [CHECK_HOT_COUNTERS] = {"hot counters", try_hot_counters, NULL},
    [CHECK_RSEQ] = {"rseq", try_rseq, NULL},
    [CHECK_LOCKDOWN] = {"lockdown", try_lockdown, NULL},
    [CHECK_KERNEL_NAMES] = {"kernel names", try_kernel_names, "kernel.kptr_restrict"},
    [CHECK_CGROUP] = {"cgroup v2", try_cgroup, NULL},
};

static char *locked_memory_text(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return g_strdup("locked memory: ulimit -l = unlimited");
    return g_strdup_printf("locked memory: ulimit -l = %lu", limit.rlim_cur / 1024);
}

static char *lockdown_text(void)
{
    char *modes = read_line(LOCKDOWN_FILE);

    return modes ? modes : g_strdup("none is shown in " LOCKDOWN_FILE);
}

static void run_trials(struct subject *subject, struct finding *findings)
{
    /* This silences libbpf, which the first trial already uses. */
    bpf_support__check(NULL);
    for (enum check check = 0; check < CHECK_COUNT; check++) {
        findings[check] = (struct finding){
            .name = trials[check].name,
            .setting = trials[check].sysctl ? sysctl_text(trials[check].sysctl) : NULL,
        };
        trials[check].try(subject, &findings[check].error);
    }
    findings[CHECK_SAMPLING].setting = locked_memory_text();
    findings[CHECK_LOCKDOWN].setting = lockdown_text();
}

bool checks__run(struct finding findings[CHECK_COUNT], GError **error)
{
    static char *const never_run[] = {"a trial process", NULL};
    struct launch child = {.channel = -1};
    struct subject subject = {.findings = findings};

    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, no status would reach us */
    if (launch__prepare(&child, never_run, NULL, error))
        subject.maps = maps__read(child.pid, error);
    if (subject.maps) {
        subject.hold = (struct hold){.tid = child.pid, .pid = child.pid};
        run_trials(&subject, findings);
        g_clear_pointer(&subject.remote, remote__end);
        hold__release(&subject.hold);
        programs__free(subject.programs);
        g_array_unref(subject.maps);
    }
    launch__cancel(&child);
    system__close(&child.channel);
    return subject.maps != NULL;
}

void checks__clear(struct finding findings[CHECK_COUNT])
{
    for (enum check check = 0; check < CHECK_COUNT; check++) {
        g_clear_pointer(&findings[check].setting, g_free);
        g_clear_error(&findings[check].error);
    }
}
