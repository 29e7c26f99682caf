/* Keeps the set of running processes that a run measures. */
#include "session/attachment.h"

#include <errno.h>
#include <unistd.h>

#include "base/system.h"
#include "target/cgroup.h"
#include "target/cgroup_watch.h"
#include "target/exit_watch.h"
#include "target/succession.h"
#include "target/threads.h"

/* How long new code is awaited after an exit, and after a process has come. */
#define RESTART_MS 10000
#define LOADING_MS 300

struct attachment {
    const struct session_options *options;
    struct counting *counting;
    struct sampler *sampler;
    GHashTable *members;           /* pid -> struct exit_watch */
    struct succession *succession; /* of the PIDs, with follow_restarts */
    char *cgroup;                  /* its directory, or NULL */
    struct cgroup_watch *watch;
};

static void on_member_exit(void *context, pid_t pid)
{
    struct attachment *attachment = context;
    const struct session_options *options = attachment->options;

    g_hash_table_remove(attachment->members, GINT_TO_POINTER(pid));
    if (attachment->succession)
        sampler__hurry(attachment->sampler, RESTART_MS);
    if (!attachment->cgroup && !options->follow_restarts && !g_hash_table_size(attachment->members))
        options->on_exit(options->context);
}

static bool add_member(struct attachment *attachment, pid_t pid, GError **error)
{
    struct exit_watch *watch = exit_watch__new(pid, on_member_exit, attachment, error);

    if (watch)
        g_hash_table_insert(attachment->members, GINT_TO_POINTER(pid), watch);
    return watch;
}

static bool find_processes(struct attachment *attachment, GString *description, GError **error)
{
    for (size_t i = 0; i < attachment->options->pid_count; i++) {
        pid_t pid = attachment->options->pids[i];
        g_autofree char *name = threads__name(pid);

        if (!threads__check_process(pid, error) || !add_member(attachment, pid, error))
            return false;
        g_string_append_printf(description, "%sPID %d", i ? ", " : "", pid);
        if (name)
            g_string_append_printf(description, " (%s)", name);
    }
    if (attachment->options->follow_restarts)
        g_string_append(description, " and successors");
    return true;
}

static bool find_cgroup(struct attachment *attachment, GString *description, GError **error)
{
    const struct session_options *options = attachment->options;
    AUTO_CLOSE int present = options->follow_restarts ? -1 : cgroup__open(options->cgroup, error);

    if (present >= 0 || options->follow_restarts)
        attachment->cgroup = cgroup__directory(options->cgroup, error);
    g_string_append_printf(description, "cgroup %s", options->cgroup);
    return attachment->cgroup;
}

struct attachment *attachment__new(const struct session_options *options, GString *description,
                                   GError **error)
{
    struct attachment *attachment = g_new(struct attachment, 1);

    *attachment = (struct attachment){
        .options = options,
        .members = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)exit_watch__free),
    };
    if (options->cgroup ? find_cgroup(attachment, description, error)
                        : find_processes(attachment, description, error))
        return attachment;
    attachment__free(attachment);
    return NULL;
}

void attachment__free(struct attachment *attachment)
{
    if (!attachment)
        return;
    succession__free(attachment->succession);
    cgroup_watch__free(attachment->watch);
    g_hash_table_unref(attachment->members);
    g_free(attachment->cgroup);
    g_free(attachment);
}

/* A fork inherits hot counters and adds to them, so it is sampled too. */
static bool watch(const struct attachment *attachment, pid_t pid, GError **error)
{
    return sampler__watch(attachment->sampler, pid, attachment->counting->patches_running, error);
}

static void adopt(void *context, pid_t pid)
{
    struct attachment *attachment = context;
    g_autoptr(GError) error = NULL;

    if (g_hash_table_contains(attachment->members, GINT_TO_POINTER(pid)) ||
        !add_member(attachment, pid, NULL) || !threads__check_process(pid, NULL))
        return;
    if (!watch(attachment, pid, &error) && error->code != ESRCH)
        notes__add(attachment->counting->notes, pid, "process %d is not counted: %s", pid,
                   error->message);
    sampler__hurry(attachment->sampler, LOADING_MS);
}

static void look_for_members(void *context, int cgroup, bool is_new)
{
    struct attachment *attachment = context;
    g_autoptr(GArray) pids = cgroup >= 0 ? cgroup__processes(cgroup) : NULL;

    if (is_new)
        sampler__set_cgroup(attachment->sampler, cgroup);
    /* The forks among them become members by this, with what they have inherited. */
    sampler__drain(attachment->sampler);
    for (unsigned i = 0; pids && i < pids->len; i++)
        adopt(attachment, g_array_index(pids, pid_t, i));
}

/* Discovery comes first, so that counting and sampling then start at nearly the same moment. */
static bool watch_processes(struct attachment *attachment, GError **error)
{
    const struct session_options *options = attachment->options;

    for (size_t i = 0; i < options->pid_count; i++) {
        AUTO_LAYOUT struct layout layout = {0};

        if (!survey__layout(attachment->counting->survey, options->pids[i], &layout, error))
            return false;
    }
    for (size_t i = 0; i < options->pid_count; i++)
        if (!watch(attachment, options->pids[i], error))
            return false;
    return true;
}

static bool await_successors(struct attachment *attachment, GError **error)
{
    const struct session_options *options = attachment->options;

    attachment->succession =
        succession__new(options->pids, options->pid_count, !sampler__bpf_error(attachment->sampler),
                        adopt, attachment, error);
    return attachment->succession;
}

bool attachment__start(struct attachment *attachment, struct counting *counting,
                       struct sampler *sampler, GError **error)
{
    attachment->counting = counting;
    attachment->sampler = sampler;
    if (!attachment->cgroup)
        return watch_processes(attachment, error) &&
               (!attachment->options->follow_restarts || await_successors(attachment, error));
    attachment->watch = cgroup_watch__new(attachment->cgroup, look_for_members, attachment);
    cgroup_watch__look(attachment->watch);
    return true;
}

void attachment__birth(struct attachment *attachment, pid_t pid, bool exec)
{
    if (attachment->succession)
        succession__birth(attachment->succession, pid, exec);
    if (attachment->watch && exec)
        cgroup_watch__look_soon(attachment->watch);
}

void attachment__forked(struct attachment *attachment, pid_t parent, pid_t child,
                        bool borrows_memory)
{
    if (!attachment->cgroup)
        return;
    add_member(attachment, child, NULL);
    if (borrows_memory)
        return;
    if (attachment->options->follow_restarts)
        counting__join_fork(attachment->counting, parent, child);
    else
        counting__inherit_late(attachment->counting, parent, child);
}

void attachment__stop(struct attachment *attachment)
{
    if (attachment->watch)
        cgroup_watch__look(attachment->watch);
    g_clear_pointer(&attachment->watch, cgroup_watch__free);
    g_clear_pointer(&attachment->succession, succession__free);
}
