/* Starting a command in two steps. */
#include "target/launch.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static G_NORETURN void run_child(int channel, char *const *command)
{
    char go;
    int code;

    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
        execvp(command[0], command);
        code = errno;
        send(channel, &code, sizeof(code), MSG_NOSIGNAL);
    }
    _exit(127);
}

bool launch__prepare(struct launch *launch, char *const *command, GError **error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail(error, errno, "cannot start %s: %m", command[0]);
    launch->pid = fork();
    if (launch->pid == 0) {
        close(ends[0]);
        run_child(ends[1], command);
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
