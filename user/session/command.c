/* A launched command and its descendants. */
#include "session/command.h"

#include <errno.h>
#include <glib-unix.h>

#include "base/system.h"
#include "engine/tree/accountant.h"
#include "session/delays.h"
#include "session/session.h"

/* How long after a module is mapped its hold may still come. */
#define GRACE_MS 200

struct expected {
    pid_t pid;
    struct module module;
    uint64_t deadline_ns;
};

struct command {
    struct command_options options;
    char *name;
    struct launch launch;
    struct follower *follower;
    struct accountant *accountant;
    bool launched; /* it has stopped at its first exec */
    bool exec_done;
    int status;
    uint64_t released_ns; /* when its own code was let run */
    GArray *expected;     /* struct expected */
    unsigned timer;
    struct delays *delays;
};

static const char *const starters[] = {
    "execve",  "execv",   "execvp",   "execvpe",      "execl",       "execlp",
    "execle",  "fexecve", "execveat", "posix_spawn",  "system",      "popen",
    "wordexp", "fork",    "vfork",    "posix_spawnp", "pidfd_spawn", "pidfd_spawnp",
    "_Fork",   "daemon",  "forkpty",  NULL,
};
static const char *const loaders[] = {"dlopen", "dlmopen", NULL};
/* A thread has one tracer at most. LeakSanitizer traces its own process. */
static const char *const tracers[] = {"ptrace", "__lsan_do_leak_check", "__asan_init", NULL};

/* Whether a module calls one of these. A static program has its own copies of those that it calls.
 */
static bool uses_any(const struct layout *layout, const char *const *names)
{
    for (unsigned i = 0; i < layout->modules->len; i++) {
        struct binary *binary = g_array_index(layout->modules, struct module, i).plan->binary;

        if (binary__imports_any(binary, names))
            return true;
        for (size_t n = 0; layout->modules->len == 1 && names[n]; n++)
            if (binary__symbol_named(binary, names[n]))
                return true;
    }
    return false;
}

static bool has_sites(const struct layout *layout)
{
    for (unsigned i = 0; i < layout->modules->len; i++)
        if (g_array_index(layout->modules, struct module, i).plan->sites->len)
            return true;
    return false;
}

/* Only a static program without glibc's rseq is ready as it is. */
static bool needs_setup(void *context, pid_t pid)
{
    struct command *command = context;
    AUTO_LAYOUT struct layout layout = {0};
    struct binary *binary;

    /* The launch has been a delay so far, and the steps up to the first hold are another. */
    if (pid == command->launch.pid && !command->launched)
        delays__end(command->delays, pid);
    command->launched = true;
    delays__begin(command->delays, pid);
    counting__forget(command->options.counting, pid);
    if (!survey__layout(command->options.counting->survey, pid, &layout, NULL) ||
        layout.modules->len == 0)
        return false;
    binary = g_array_index(layout.modules, struct module, 0).plan->binary;
    return layout.modules->len > 1 || binary__symbol_named(binary, "__rseq_offset") ||
           binary__symbol_named(binary, "_rseq_offset");
}

static bool cover_held(struct command *command, struct hold *hold, const struct layout *layout,
                       bool hooks)
{
    bool hooked;

    if (has_sites(layout))
        follower__want_all(command->follower);
    /* After this, no news of what the process has mapped so far is still on its way. */
    sampler__drain(command->options.sampler);
    hooked = counting__cover_held(command->options.counting, hold, layout, hooks);
    if (command->options.counting->uses_uprobes)
        follower__want_forks(command->follower);
    for (unsigned i = command->expected->len; i-- > 0;) {
        const struct expected *expected = &g_array_index(command->expected, struct expected, i);

        for (unsigned m = 0; expected->pid == hold->pid && m < layout->modules->len; m++) {
            if (g_array_index(layout->modules, struct module, m).plan == expected->module.plan) {
                g_array_remove_index(command->expected, i);
                break;
            }
        }
    }
    return hooked;
}

static enum following cover_start(struct command *command, struct hold *hold)
{
    AUTO_LAYOUT struct layout layout = {0};
    bool starts, loads;

    if (!survey__layout(command->options.counting->survey, hold->pid, &layout, NULL))
        return FOLLOW_BY_HOOKS;
    starts = uses_any(&layout, starters);
    loads = uses_any(&layout, loaders);
    if (!starts && !loads && !has_sites(&layout))
        return FOLLOW_NOT;
    if (cover_held(command, hold, &layout, starts || loads) || uses_any(&layout, tracers))
        return FOLLOW_BY_HOOKS;
    if (loads && !command->options.counting->hot_counters) /* --exact, so at any cost */
        return FOLLOW_BY_CALLS;
    return starts ? FOLLOW_BY_TRACING : FOLLOW_BY_HOOKS;
}

static enum following on_start(void *context, struct hold *hold)
{
    struct command *command = context;
    enum following following = cover_start(command, hold);

    delays__end(command->delays, hold->pid);
    if (!command->released_ns)
        command->released_ns = system__now_ns();
    return following;
}

static void on_load(void *context, struct hold *hold, bool fresh)
{
    struct command *command = context;
    AUTO_LAYOUT struct layout layout = {0};

    delays__begin(command->delays, hold->pid);
    if (fresh && survey__layout(command->options.counting->survey, hold->tid, &layout, NULL) &&
        has_sites(&layout))
        cover_held(command, hold, &layout, true);
    delays__end(command->delays, hold->pid);
}

static void on_fork(void *context, pid_t parent, pid_t child)
{
    counting__inherit(((struct command *)context)->options.counting, parent, child);
}

static void on_spared(void *context, const char *path)
{
    struct command *command = context;

    notes__add(command->options.counting->notes, command__pid(command),
               "%s and its children are not profiled, as it has privileges that aeprof lacks; "
               "run aeprof with sudo",
               path);
}

static void on_child_exit(void *context, int wait_status, const struct rusage *usage)
{
    struct command *command = context;

    accountant__root_exited(command->accountant, wait_status, usage);
    command->status = wait_status;
    command->launch.pid = 0;
    if (command->exec_done)
        command->options.on_exit(command->options.context);
}

static void cover_overdue(struct command *command, uint64_t now_ns)
{
    for (unsigned i = command->expected->len; i-- > 0;) {
        struct expected expected = g_array_index(command->expected, struct expected, i);

        if (expected.deadline_ns > now_ns || follower__is_starting(command->follower, expected.pid))
            continue;
        g_array_remove_index(command->expected, i);
        counting__cover_running(command->options.counting, expected.pid, expected.module, true);
    }
}

static gboolean on_timer(void *data)
{
    struct command *command = data;

    cover_overdue(command, system__now_ns());
    if (command->expected->len)
        return G_SOURCE_CONTINUE;
    command->timer = 0;
    return G_SOURCE_REMOVE;
}

void command__expect(struct command *command, pid_t pid, struct module module)
{
    struct expected expected = {pid, module, system__now_ns() + GRACE_MS * NS_PER_MS};

    if (!module.plan->sites->len)
        return;
    follower__want_all(command->follower);
    g_array_append_val(command->expected, expected);
    /* The low priority lets a waiting hold go first. */
    if (!command->timer)
        command->timer = g_timeout_add_full(G_PRIORITY_LOW, GRACE_MS / 4, on_timer, command, NULL);
}

struct command *command__new(char *const *arguments, const struct launch_user *user, GError **error)
{
    struct command *command = g_new0(struct command, 1);

    command->name = g_strdup(arguments[0]);
    command->expected = g_array_new(false, false, sizeof(struct expected));
    command->delays = delays__new();
    command->launch.channel = -1;
    if (launch__prepare(&command->launch, arguments, user, error)) {
        command->accountant = accountant__new(command->launch.pid, arguments);
        return command;
    }
    command__free(command);
    return NULL;
}

static gboolean on_exec_done(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    *(bool *)data = true;
    return G_SOURCE_REMOVE;
}

static gboolean report_early_exit(void *data)
{
    struct command *command = data;

    command->options.on_exit(command->options.context);
    return G_SOURCE_REMOVE;
}

bool command__start(struct command *command, const struct command_options *options, GError **error)
{
    struct hot *hot = options->counting->hot;
    struct follower_options following = {
        .doorbell = hot ? hot__doorbell(hot) : NULL,
        .doorbell_file = hot ? hot__file(hot) : (struct file_id){0},
        .context = command,
        .needs_setup = needs_setup,
        .on_start = on_start,
        .on_load = on_load,
        .on_fork = on_fork,
        .on_spared = on_spared,
        .on_exit = on_child_exit,
    };
    bool answered = false;
    int code;

    command->options = *options;
    if (!sampler__follow(options->sampler, command->launch.pid, error))
        return false;
    command->follower = follower__new(&following, command->launch.pid);
    accountant__start(command->accountant);
    delays__begin(command->delays, command->launch.pid);
    launch__release(&command->launch);
    /* The child is traced, so a signal would stop it until the loop has run. */
    g_unix_fd_add(command->launch.channel, G_IO_IN, on_exec_done, &answered);
    while (!answered)
        g_main_context_iteration(NULL, true);
    code = launch__result(&command->launch);
    if (code < 0)
        return fail(error, -code,
                    "cannot run %s as the user of sudo: %s; unset SUDO_UID to run it as root",
                    command->name, g_strerror(-code));
    if (code)
        return fail(error, SESSION_EXEC_FAILED + code, "cannot run %s: %s; check its %s",
                    command->name, g_strerror(code), code == ENOENT ? "name" : "type and mode");
    while (follower__is_starting(command->follower, command->launch.pid))
        g_main_context_iteration(NULL, true);
    if (!command->released_ns)
        command->released_ns = system__now_ns();
    command->exec_done = true;
    if (!command->launch.pid)
        g_idle_add(report_early_exit, command);
    return true;
}

void command__stop(struct command *command)
{
    accountant__stop(command->accountant);
    cover_overdue(command, UINT64_MAX);
    follower__stop(command->follower);
}

void command__free(struct command *command)
{
    if (!command)
        return;
    if (!command->exec_done)
        launch__cancel(&command->launch);
    command->exec_done = false; /* nobody waits for its exit any more */
    follower__free(command->follower);
    accountant__free(command->accountant);
    g_clear_handle_id(&command->timer, g_source_remove);
    g_idle_remove_by_data(command);
    system__close(&command->launch.channel);
    g_array_unref(command->expected);
    delays__free(command->delays);
    g_free(command->name);
    g_free(command);
}

struct process_tree *command__tree(struct command *command)
{
    return accountant__tree(command->accountant);
}

uint64_t command__held_ns(const struct command *command)
{
    return delays__ns(command->delays);
}

pid_t command__pid(const struct command *command)
{
    return command->launch.pid;
}

int command__status(const struct command *command)
{
    return command->status;
}

uint64_t command__released_ns(const struct command *command)
{
    return command->released_ns;
}
