/* The life of one run: its engines, and the command or the processes that they watch. */
#include "session/session.h"

#include <sys/resource.h>

#include "base/system.h"
#include "session/command.h"
#include "session/results.h"
#include "target/exit_watch.h"

/* Sampling is paid for first, but never leaves the probes less than this share of the budget. */
#define LEAST_PROBE_SHARE 0.25

struct session {
    struct session_options options;
    struct survey *survey;
    struct counting *counting;
    struct sampler *sampler;
    struct command *command; /* or else: */
    GHashTable *attached;    /* pid -> struct exit_watch */
    GString *target;
    struct timing *running_times;
    bool started, paused, stopped;
    uint64_t resumed_ns; /* when the present stretch of measuring began */
    uint64_t earlier_ns; /* the length of those before it */
    uint64_t samples_in_stubs;
};

static enum sample_verdict judge(void *context, const struct process *process,
                                 struct sample *sample)
{
    struct session *session = context;
    const struct hot *hot = session->counting->hot;

    if (hot && hot__judge(hot, process, sample) == SAMPLE_OVERHEAD) {
        session->samples_in_stubs++;
        return SAMPLE_OVERHEAD;
    }
    return prober__judge(session->counting->prober, sample);
}

static void on_code(void *context, pid_t pid, const struct mapping *mapping)
{
    struct session *session = context;
    struct module module;

    if (!mapping->binary || !mapping->file.inode)
        return;
    module = (struct module){survey__plan(session->survey, mapping->binary), mapping->bias};
    if (session->command)
        command__expect(session->command, pid, module);
    else
        counting__cover_running(session->counting, pid, module, session->started);
}

static void on_attached_exit(void *context, pid_t pid)
{
    struct session *session = context;

    g_hash_table_remove(session->attached, GINT_TO_POINTER(pid));
    if (g_hash_table_size(session->attached) == 0)
        session->options.on_exit(session->options.context);
}

static bool find_processes(struct session *session, GError **error)
{
    for (size_t i = 0; i < session->options.pid_count; i++) {
        pid_t pid = session->options.pids[i];
        struct exit_watch *watch = exit_watch__new(pid, on_attached_exit, session, error);
        g_autofree char *path = g_strdup_printf("/proc/%d/comm", pid);
        g_autofree char *name = NULL;

        if (!watch)
            return false;
        g_hash_table_insert(session->attached, GINT_TO_POINTER(pid), watch);
        g_string_append_printf(session->target, "%sPID %d", i ? ", " : "", pid);
        if (g_file_get_contents(path, &name, NULL, NULL))
            g_string_append_printf(session->target, " (%s)", g_strchomp(name));
    }
    return true;
}

/* Discovery comes first, so that counting and sampling then start at nearly the same moment. */
static bool attach(struct session *session, GError **error)
{
    const struct session_options *options = &session->options;

    for (size_t i = 0; i < options->pid_count; i++) {
        AUTO_LAYOUT struct layout layout = {0};

        if (!survey__layout(session->survey, options->pids[i], &layout, error))
            return false;
    }
    /* A fork inherits hot counters and adds to them, so it is sampled too. */
    for (size_t i = 0; i < options->pid_count; i++)
        if (!sampler__watch(session->sampler, options->pids[i], session->counting->patches_running,
                            error))
            return false;
    return true;
}

static void unpatch(struct session *session)
{
    g_autoptr(GArray) pids = sampler__processes(session->sampler);

    for (unsigned i = 0; i < pids->len; i++)
        counting__unpatch(session->counting, g_array_index(pids, pid_t, i));
}

static bool launch(struct session *session, GError **error)
{
    g_autofree char *line = g_strjoinv(" ", session->options.command);
    struct command_options options = {session->counting, session->sampler, session->options.on_exit,
                                      session->options.context};

    g_string_assign(session->target, line);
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

static bool start_engines(struct session *session, GError **error)
{
    const struct session_options *options = &session->options;
    struct sampler_options sampling = {
        .frequency = options->frequency,
        .binaries = session->survey->binaries,
        .context = session,
        .judge = judge,
        .on_code = on_code,
    };
    struct prober_options probing = {.exact = options->exact};
    bool patches_running = !options->command && options->patch == PATCH_ALWAYS && !options->exact;
    struct hot *hot = NULL;

    raise_descriptor_limit();
    session->sampler = sampler__new(&sampling, error);
    if (!session->sampler)
        return false;
    if ((patches_running || (options->command && options->patch != PATCH_NEVER)) &&
        !(hot = hot__new(error)))
        return false;
    probing.budget = MAX(options->budget - sampler__cost(options->frequency),
                         options->budget * LEAST_PROBE_SHARE);
    session->counting = counting__new(session->survey, prober__new(&probing), hot, !options->exact,
                                      patches_running);
    return true;
}

static bool start(struct session *session, GError **error)
{
    if (!session->options.command)
        return find_processes(session, error) && start_engines(session, error) &&
               attach(session, error);
    session->command = command__new(session->options.command, session->options.user, error);
    return session->command && start_engines(session, error) && launch(session, error);
}

struct session *session__start(const struct session_options *options, GError **error)
{
    struct session *session = g_new(struct session, 1);

    *session = (struct session){
        .options = *options,
        .survey = survey__new(options->functions),
        .attached = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)exit_watch__free),
        .target = g_string_new(NULL),
    };
    if (!survey__use_debug_files(session->survey, options->debug_files, error) ||
        !start(session, error)) {
        session__free(session);
        return NULL;
    }
    session->started = true;
    session->resumed_ns = system__now_ns();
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
    session->resumed_ns = system__now_ns();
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
    session->resumed_ns = system__now_ns();
}

void session__stop(struct session *session)
{
    if (session->stopped)
        return;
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
    timing__free(session->running_times);
    command__free(session->command);
    sampler__free(session->sampler);
    counting__free(session->counting);
    survey__free(session->survey);
    g_hash_table_unref(session->attached);
    g_string_free(session->target, true);
    g_free(session);
}

static struct profile *gather(struct session *session, struct timing *running_times)
{
    struct run_facts facts = {.target = session->target->str, .running_times = running_times};

    if (!session->stopped)
        sampler__drain(session->sampler);
    facts.duration_ns = measured_ns(session);
    facts.samples_in_stubs = session->samples_in_stubs;
    return results__gather(&facts, session->counting, session->sampler);
}

struct profile *session__profile(struct session *session)
{
    return gather(session, NULL);
}

struct profile *session__glance(struct session *session)
{
    if (!session->running_times)
        session->running_times = timing__new(NULL, session->survey, session->sampler);
    return gather(session, session->running_times);
}

pid_t session__command_pid(const struct session *session)
{
    return session->command ? command__pid(session->command) : 0;
}

int session__command_status(const struct session *session)
{
    return session->command ? command__status(session->command) : 0;
}
