/* Starting a command in two steps. */
#include "target/launch.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool take_environment(const struct launch_user *user)
{
    /* The command no longer runs under sudo, and MAIL is root's. */
    static const char *const stale[] = {"SUDO_UID",  "SUDO_GID",     "SUDO_USER",
                                        "SUDO_HOME", "SUDO_COMMAND", "MAIL"};

    for (size_t i = 0; i < G_N_ELEMENTS(stale); i++)
        unsetenv(stale[i]);
    return setenv("HOME", user->home, true) == 0 && setenv("SHELL", user->shell, true) == 0 &&
           setenv("USER", user->name, true) == 0 && setenv("LOGNAME", user->name, true) == 0;
}

bool launch__become(const struct launch_user *user)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    /* A change of user leaves the inheritable capabilities, and under some secure bits all. */
    return setgroups(user->group_count, user->groups) == 0 &&
           setresgid(user->gid, user->gid, user->gid) == 0 &&
           setresuid(user->uid, user->uid, user->uid) == 0 &&
           syscall(SYS_capset, &header, none) == 0 && take_environment(user);
}

static G_NORETURN void run_child(int channel, char *const *command, const struct launch_user *user)
{
    char go;
    int code;

    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
        if (user && !launch__become(user)) {
            code = -errno;
        } else {
            execvp(command[0], command);
            code = errno;
        }
        send(channel, &code, sizeof(code), MSG_NOSIGNAL);
    }
    _exit(127);
}

bool launch__prepare(struct launch *launch, char *const *command, const struct launch_user *user,
                     GError **error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail(error, errno, "cannot start %s: %m", command[0]);
    launch->pid = fork();
    if (launch->pid == 0) {
        close(ends[0]);
        run_child(ends[1], command, user);
    }
    launch->channel = ends[0];
    close(ends[1]);
    return launch->pid > 0 || fail(error, errno, "cannot start %s: %m", command[0]);
}

void launch__release(const struct launch *launch)
{
    send(launch->channel, "", 1, MSG_NOSIGNAL);
}

int launch__result(const struct launch *launch)
{
    int code = 0;

    return recv(launch->channel, &code, sizeof(code), MSG_DONTWAIT) == sizeof(code) ? code : 0;
}

void launch__cancel(struct launch *launch)
{
    if (launch->pid <= 0)
        return;
    kill(launch->pid, SIGKILL);
    waitpid(launch->pid, NULL, __WALL);
    launch->pid = 0;
}
