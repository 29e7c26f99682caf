/* The user who started aeprof through sudo. */
#include "cli/invoker.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These are facts about the whole process, and last as long as it does. */
static struct launch_user invoker;
static gid_t *own_groups;
static int own_group_count;

static bool read_id(const char *variable, unsigned *id, GError **error)
{
    const char *text = g_getenv(variable);
    guint64 number;

    /* The highest value means "leave as it is" to the kernel, which would leave us root. */
    if (!text || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, &number, NULL))
        return fail(error, EINVAL, "%s is '%s', which is no ID; unset SUDO_UID to run as root",
                    variable, text ? text : "");
    *id = number;
    return true;
}

static void find_account(struct launch_user *user)
{
    const struct passwd *account = getpwuid(user->uid);
    int count = 1;

    user->name = account ? g_strdup(account->pw_name) : g_strdup_printf("%u", user->uid);
    user->home = g_strdup(account ? account->pw_dir : "/");
    user->shell = g_strdup(account && *account->pw_shell ? account->pw_shell : "/bin/sh");
    do
        user->groups = g_renew(gid_t, user->groups, count);
    while (getgrouplist(user->name, user->gid, user->groups, &count) < 0);
    user->group_count = count;
}

bool invoker__find(GError **error)
{
    unsigned uid = 0, gid = 0;

    if (geteuid() != 0 || !g_getenv("SUDO_UID"))
        return true;
    if (!read_id("SUDO_UID", &uid, error) || (uid && !read_id("SUDO_GID", &gid, error)))
        return false;
    if (!uid)
        return true;
    invoker.uid = uid;
    invoker.gid = gid;
    find_account(&invoker);
    own_group_count = getgroups(0, NULL);
    own_groups = g_new(gid_t, own_group_count);
    own_group_count = getgroups(own_group_count, own_groups);
    return true;
}

const struct launch_user *invoker__get(void)
{
    return invoker.uid ? &invoker : NULL;
}

bool invoker__begin(void)
{
    /* glibc's setgroups would change every thread. */
    if (!invoker.uid || syscall(SYS_setgroups, invoker.group_count, invoker.groups) != 0)
        return false;
    setfsgid(invoker.gid);
    setfsuid(invoker.uid);
    return true;
}

void invoker__end(void)
{
    int saved = errno;

    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, own_group_count, own_groups);
    errno = saved;
}
