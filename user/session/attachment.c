/* Keeps the set of running processes that a run measures. */
#include "session/attachment.h"

#include <errno.h>
#include <unistd.h>

#include "base/system.h"
#include "target/cgroup.h"
#include "target/exit_watch.h"
#include "target/threads.h"

/* The kernel sends no notice when a process is moved into a cgroup that has members. */
#define LOOK_INTERVAL_MS 100

struct attachment {
    const struct session_options *options;
    struct counting *counting;
    struct sampler *sampler;
    GHashTable *members; /* pid -> struct exit_watch */
    int cgroup;
    unsigned timer;
};

static void on_member_exit(void *context, pid_t pid)
{
    struct attachment *attachment = context;

    g_hash_table_remove(attachment->members, GINT_TO_POINTER(pid));
    if (attachment->cgroup < 0 && g_hash_table_size(attachment->members) == 0)
        attachment->options->on_exit(attachment->options->context);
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
    return true;
}

static bool find_cgroup(struct attachment *attachment, GString *description, GError **error)
{
    attachment->cgroup = cgroup__open(attachment->options->cgroup, error);
    g_string_append_printf(description, "cgroup %s", attachment->options->cgroup);
    return attachment->cgroup >= 0;
}

struct attachment *attachment__new(const struct session_options *options, GString *description,
                                   GError **error)
{
    struct attachment *attachment = g_new(struct attachment, 1);

    *attachment = (struct attachment){
        .options = options,
        .members = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)exit_watch__free),
        .cgroup = -1,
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
    g_clear_handle_id(&attachment->timer, g_source_remove);
    g_hash_table_unref(attachment->members);
    system__close(&attachment->cgroup);
    g_free(attachment);
}

const int *attachment__cgroup(const struct attachment *attachment)
{
    return attachment->cgroup >= 0 ? &attachment->cgroup : NULL;
}

static void adopt(struct attachment *attachment, pid_t pid)
{
    g_autoptr(GError) error = NULL;

    if (g_hash_table_contains(attachment->members, GINT_TO_POINTER(pid)) ||
        !add_member(attachment, pid, NULL) || !threads__check_process(pid, NULL))
        return;
    if (!sampler__watch(attachment->sampler, pid, true, &error) && error->code != ESRCH)
        counting__note(attachment->counting, "process %d is not counted: %s", pid, error->message);
}

static gboolean look_for_members(void *context)
{
    struct attachment *attachment = context;
    g_autoptr(GArray) pids = cgroup__processes(attachment->cgroup);

    /* The forks among them become members by this, with what they have inherited. */
    sampler__drain(attachment->sampler);
    for (unsigned i = 0; i < pids->len; i++)
        adopt(attachment, g_array_index(pids, pid_t, i));
    return G_SOURCE_CONTINUE;
}

/* Discovery comes first, so that counting and sampling then start at nearly the same moment. */
static bool watch_processes(struct attachment *attachment, GError **error)
{
    const struct session_options *options = attachment->options;
    struct counting *counting = attachment->counting;

    for (size_t i = 0; i < options->pid_count; i++) {
        AUTO_LAYOUT struct layout layout = {0};

        if (!survey__layout(counting->survey, options->pids[i], &layout, error))
            return false;
    }
    /* A fork inherits hot counters and adds to them, so it is sampled too. */
    for (size_t i = 0; i < options->pid_count; i++)
        if (!sampler__watch(attachment->sampler, options->pids[i], counting->patches_running,
                            error))
            return false;
    return true;
}

bool attachment__start(struct attachment *attachment, struct counting *counting,
                       struct sampler *sampler, GError **error)
{
    attachment->counting = counting;
    attachment->sampler = sampler;
    if (attachment->cgroup < 0)
        return watch_processes(attachment, error);
    look_for_members(attachment);
    attachment->timer = g_timeout_add(LOOK_INTERVAL_MS, look_for_members, attachment);
    return true;
}

void attachment__forked(struct attachment *attachment, pid_t parent, pid_t child,
                        bool borrows_memory)
{
    if (attachment->cgroup < 0)
        return;
    add_member(attachment, child, NULL);
    if (!borrows_memory)
        counting__inherit_late(attachment->counting, parent, child);
}

void attachment__stop(struct attachment *attachment)
{
    if (attachment->timer)
        look_for_members(attachment);
    g_clear_handle_id(&attachment->timer, g_source_remove);
}
