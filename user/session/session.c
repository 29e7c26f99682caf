/* The life of one run: its engines, and the command or the processes that they watch. */
#include "session/session.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/system.h"
#include "session/attachment.h"
#include "session/command.h"
#include "session/results.h"
#include "session/retirement.h"
#include "target/lineage.h"

/* Sampling is paid for first, but never leaves the probes less than this share of the budget. */
#define LEAST_PROBE_SHARE 0.25
/* With --off-cpu, the stacks of waits get this share of it. */
#define WAIT_SHARE 0.2
/* The scheduler hook has little of it, because every process pays. */
#define HOOK_SHARE 0.1

struct session {
    struct session_options options;
    struct survey *survey;
    struct counting *counting;
    struct sampler *sampler;
    struct retirement *retirement;
    struct command *command; /* or else: */
    struct attachment *attachment;
    struct lineage *lineage; /* of the command, when there are other processes too */
    struct event event;
    GString *target;
    struct timing *running_times, *timing; /* of glances, and of whole profiles */
    bool surveyed; /* the processes that were there at the start, as far as it waited for them */
    bool started, paused, stopped;
    uint64_t resumed_ns; /* when the present stretch of measuring began */
    uint64_t earlier_ns; /* the length of those before it */
    uint64_t samples_in_stubs;
    uint64_t earlier_held_ns; /* in the slices that have been taken */
};

static bool is_wait_for_set_up(const struct session *session, const struct sample *sample)
{
    uint64_t released_ns;

    if (sample->activity == ACTIVITY_RUNNING || !session->command || session->options.everything)
        return false;
    released_ns = command__released_ns(session->command);
    /* A wait that stands for others has a weight in place of its length. */
    return !released_ns || sample->time_ns < released_ns ||
           (sample->waited.variance <= 0 && sample->time_ns - sample->waited.ns < released_ns);
}

static enum sample_verdict judge(void *context, const struct process *process,
                                 struct sample *sample)
{
    struct session *session = context;
    const struct hot *hot = session->counting->hot;

    if (is_wait_for_set_up(session, sample))
        return SAMPLE_HELD;
    sample->uncounted = roster__precedes(session->counting->roster, sample->pid, sample->time_ns);
    if (hot && hot__judge(hot, process, sample) == SAMPLE_OVERHEAD) {
        session->samples_in_stubs++;
        return SAMPLE_OVERHEAD;
    }
    return prober__judge(session->counting->prober, sample);
}

static bool leave_stub(void *context, const struct process *process, uint64_t *address)
{
    const struct hot *hot = ((struct session *)context)->counting->hot;
    struct sample victim = {.user.value[REGISTER_IP] = *address};
    bool left = !hot || hot__judge(hot, process, &victim) == SAMPLE_KEEP;

    *address = victim.user.value[REGISTER_IP];
    return left;
}

/* Whether the follower looks after that process. */
static bool is_launched(const struct session *session, pid_t pid)
{
    if (session->lineage)
        return lineage__get(session->lineage, pid) != MEMBER_NOT;
    return !session->options.everything && session->command;
}

static void on_code(void *context, pid_t pid, const struct mapping *mapping)
{
    struct session *session = context;
    struct module module;

    if (!mapping->binary || !mapping->file.inode)
        return;
    module = (struct module){survey__plan(session->survey, mapping->binary), mapping->bias};
    if (is_launched(session, pid))
        command__expect(session->command, pid, module);
    else if (session->options.everything ? session->surveyed
                                         : session->options.follow_restarts && session->started)
        counting__join(session->counting, pid, module);
    else
        counting__cover_running(session->counting, pid, module, session->started);
}

static void on_exec(void *context, pid_t pid)
{
    struct session *session = context;

    if (!is_launched(session, pid))
        counting__forget(session->counting, pid);
}

static void on_fork(void *context, pid_t parent, pid_t child, bool borrows_memory)
{
    struct session *session = context;

    if (!borrows_memory)
        roster__fork(session->counting->roster, parent);
    if (session->lineage)
        lineage__fork(session->lineage, parent, child);
    if (session->attachment)
        attachment__forked(session->attachment, parent, child, borrows_memory);
    else if (!is_launched(session, child) && !borrows_memory)
        counting__join_fork(session->counting, parent, child);
}

static void on_birth(void *context, pid_t pid, bool exec)
{
    const struct session *session = context;

    if (session->attachment)
        attachment__birth(session->attachment, pid, exec);
}

static void unpatch(struct session *session)
{
    g_autoptr(GArray) pids =
        session->counting->patches_running ? sampler__processes(session->sampler) : NULL;

    for (unsigned i = 0; pids && i < pids->len; i++)
        counting__unpatch(session->counting, g_array_index(pids, pid_t, i));
}

static bool launch(struct session *session, GError **error)
{
    g_autofree char *line = g_strjoinv(" ", session->options.command);
    struct command_options options = {session->counting, session->sampler, session->options.on_exit,
                                      session->options.context};

    g_string_append(session->target, line);
    return command__start(session->command, &options, error);
}

/* Each mapped binary, each probe, and each thread on each CPU can take a descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static const char *why_no_uprobes(const struct session *session)
{
    const char *need = session->counting->hot     ? "it has no hot counter, so it needs"
                       : session->options.command ? "with --no-patch it needs"
                                                  : "without --patch it needs";
    g_autofree char *why =
        g_strdup_printf("%s uprobes; %s", need, sampler__bpf_error(session->sampler)->message);

    return g_intern_string(why);
}

static bool start_engines(struct session *session, GError **error)
{
    const struct session_options *options = &session->options;
    struct sampler_options sampling = {
        .frequency = options->frequency,
        .event = session->event,
        .everything = options->everything,
        .binaries = session->survey->binaries,
        .context = session,
        .wait_budget = options->off_cpu ? options->budget * WAIT_SHARE : 0,
        .hook_budget = options->exact ? 0 : options->budget * HOOK_SHARE,
        .judge = judge,
        .leave_stub = leave_stub,
        .on_code = on_code,
        .on_exec = on_exec,
        .on_fork = on_fork,
        .on_birth = on_birth,
        .cgroup = session->attachment && options->cgroup,
        .leisurely = options->follow_restarts,
    };
    struct prober_options probing = {.exact = options->exact,
                                     .traffic = options->actors,
                                     .leisurely = options->follow_restarts,
                                     .attached = !options->command || options->everything};
    bool patches_running = (!options->command || options->everything) &&
                           options->patch == PATCH_ALWAYS && !options->exact;
    struct hot *hot = NULL;

    raise_descriptor_limit();
    session->sampler = sampler__new(&sampling, error);
    if (!session->sampler)
        return false;
    if (options->timeline)
        stacks__keep_timeline(sampler__stacks(session->sampler));
    if (options->exact && sampler__bpf_error(session->sampler))
        return fail(error, EPERM, "--exact needs uprobes; %s",
                    sampler__bpf_error(session->sampler)->message);
    if (options->actors && sampler__bpf_error(session->sampler))
        return fail(error, EPERM, "--actors needs uprobes; %s",
                    sampler__bpf_error(session->sampler)->message);
    if ((patches_running || (options->command && options->patch != PATCH_NEVER)) &&
        !(hot = hot__new(error)))
        return false;
    probing.budget = MAX(options->budget - MAX(sampling.wait_budget, sampling.hook_budget) -
                             sampler__cost(options->frequency),
                         options->budget * LEAST_PROBE_SHARE);
    probing.sample_period_ns = sampler__period_ns(session->sampler);
    session->counting = counting__new(session->survey, prober__new(&probing), hot, !options->exact,
                                      patches_running);
    if (sampler__bpf_error(session->sampler))
        session->counting->no_uprobes = why_no_uprobes(session);
    return true;
}

static bool attach(struct session *session, GError **error)
{
    session->attachment = attachment__new(&session->options, session->target, error);
    if (!session->attachment || !start_engines(session, error) ||
        !attachment__start(session->attachment, session->counting, session->sampler, error))
        return false;
    /* The engines, and the processes, have started one after another. */
    session__reset(session);
    return true;
}

static bool watch_everything(struct session *session, GError **error)
{
    pid_t command = session__command_pid(session);

    g_string_assign(session->target, command ? "all processes, during " : "all processes");
    if (command) {
        session->lineage = lineage__new();
        lineage__set(session->lineage, command, MEMBER_WITH_CHILDREN);
    }
    if (!start_engines(session, error) || !sampler__watch_all(session->sampler, command, error))
        return false;
    session__reset(session);
    session->surveyed = true;
    return true;
}

/* Otherwise a PID would mean one process to the kernel, and another in /proc. */
static bool check_proc(GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);

    return (self && strtol(self, NULL, 10) == getpid()) ||
           fail(error, ENOENT,
                "/proc does not show aeprof's PID namespace; mount one that does, "
                "as 'unshare --mount-proc' would");
}

/* With fewer, the engines would start only in part, and could leave a command stopped. */
static bool check_descriptor_limit(GError **error)
{
    unsigned least = 256 + 4 * system__cpu_count();
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_max >= least ||
           fail(error, EMFILE, "the hard limit on open files is under %u; raise it (ulimit -Hn)",
                least);
}

static bool start(struct session *session, GError **error)
{
    if (!check_proc(error) || !check_descriptor_limit(error) ||
        !event__choose(session->options.event, &session->event, error))
        return false;
    if (!session->options.command)
        return (session->options.everything ? watch_everything : attach)(session, error);
    session->command = command__new(session->options.command, session->options.user, error);
    return session->command &&
           (session->options.everything ? watch_everything : start_engines)(session, error) &&
           launch(session, error);
}

/* The timeline leaves out pauses, as the profile's duration does. */
static void begin_stretch(struct session *session)
{
    session->resumed_ns = session->command && !session->started
                              ? command__released_ns(session->command)
                              : system__now_ns();
    stacks__set_origin(sampler__stacks(session->sampler),
                       session->resumed_ns - session->earlier_ns);
}

struct session *session__start(const struct session_options *options, GError **error)
{
    struct session *session = g_new(struct session, 1);

    *session = (struct session){
        .options = *options,
        .survey = survey__new(options->functions),
        .target = g_string_new(NULL),
    };
    if (!survey__use_debug_files(session->survey, options->debug_files, error) ||
        !start(session, error)) {
        session__free(session);
        return NULL;
    }
    session->retirement =
        retirement__new(session->counting, session->sampler, options->follow_restarts);
    begin_stretch(session);
    session->started = true;
    return session;
}

static uint64_t measured_ns(const struct session *session)
{
    bool measuring = !session->paused && !session->stopped;

    return session->earlier_ns + (measuring ? system__now_ns() - session->resumed_ns : 0);
}

void session__pause(struct session *session, bool paused)
{
    if (session->stopped || session->paused == paused)
        return;
    session->earlier_ns = measured_ns(session);
    if (!paused) {
        sampler__drain(session->sampler);
        begin_stretch(session);
    }
    session->paused = paused;
    sampler__pause(session->sampler, paused);
    counting__pause(session->counting, paused);
}

void session__reset(struct session *session)
{
    if (session->stopped)
        return;
    sampler__reset(session->sampler);
    counting__reset(session->counting);
    g_clear_pointer(&session->running_times, timing__free);
    session->samples_in_stubs = session->earlier_ns = 0;
    begin_stretch(session);
}

void session__stop(struct session *session)
{
    if (session->stopped)
        return;
    if (session->attachment)
        attachment__stop(session->attachment);
    unpatch(session);
    session->earlier_ns = measured_ns(session);
    session->stopped = true;
    counting__stop(session->counting);
    sampler__stop(session->sampler);
    if (session->command)
        command__stop(session->command);
}

void session__free(struct session *session)
{
    if (!session)
        return;
    if (session->counting && !session->stopped)
        unpatch(session);
    retirement__free(session->retirement);
    timing__free(session->running_times);
    timing__free(session->timing);
    command__free(session->command);
    attachment__free(session->attachment);
    lineage__free(session->lineage);
    sampler__free(session->sampler);
    counting__free(session->counting);
    survey__free(session->survey);
    g_string_free(session->target, true);
    g_free(session);
}

static struct profile *gather(struct session *session, uint64_t duration_ns, bool glance)
{
    struct timing **timing = glance ? &session->running_times : &session->timing;

    if (!*timing)
        *timing = timing__new(session->survey, session->sampler);
    return results__gather(&(struct run_facts){session->target->str, duration_ns,
                                               session->samples_in_stubs, *timing, glance},
                           session->counting, session->sampler);
}

static void catch_up(struct session *session)
{
    if (session->stopped)
        return;
    sampler__collect_waits(session->sampler);
    sampler__drain(session->sampler);
}

static struct profile *gather_whole(struct session *session, uint64_t duration_ns)
{
    struct profile *profile = gather(session, duration_ns, false);

    profile->traffic = prober__traffic(session->counting->prober);
    if (session->command)
        profile->held_ns = command__held_ns(session->command) - session->earlier_held_ns;
    return profile;
}

struct profile *session__profile(struct session *session)
{
    struct profile *profile;

    catch_up(session);
    profile = gather_whole(session, measured_ns(session));
    if (session->command)
        profile->tree = command__tree(session->command);
    return profile;
}

struct profile *session__take(struct session *session)
{
    struct profile *profile;
    uint64_t duration_ns;

    catch_up(session);
    counting__cut(session->counting);
    sampler__cut(session->sampler);
    duration_ns = measured_ns(session);
    profile = gather_whole(session, duration_ns);

    sampler__next(session->sampler);
    counting__next(session->counting);
    g_clear_pointer(&session->running_times, timing__free);
    session->earlier_held_ns += profile->held_ns;
    session->resumed_ns += duration_ns - session->earlier_ns;
    session->samples_in_stubs = session->earlier_ns = 0;
    stacks__set_origin(sampler__stacks(session->sampler), session->resumed_ns);
    return profile;
}

struct profile *session__glance(struct session *session)
{
    if (!session->stopped)
        sampler__drain(session->sampler);
    return gather(session, measured_ns(session), true);
}

unsigned session__process_count(const struct session *session)
{
    g_autoptr(GArray) pids = sampler__processes(session->sampler);

    /* This puts the probes into all that they have mapped by now. */
    if (!session->stopped)
        sampler__drain(session->sampler);
    return pids->len;
}

pid_t session__command_pid(const struct session *session)
{
    return session->command ? command__pid(session->command) : 0;
}

int session__command_status(const struct session *session)
{
    return session->command ? command__status(session->command) : 0;
}
