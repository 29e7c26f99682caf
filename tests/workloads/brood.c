/*
 * brood COUNT [MIB]: makes children that borrow its memory and exit at once. With MIB, it holds
 * that much memory, and also runs `true`. It fails unless an exec with a bad pointer does.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int leave(void *unused)
{
    return unused != NULL;
}

int main(int count, char **arguments)
{
    static char stack[65536] __attribute__((aligned(16)));
    size_t bytes = count > 2 ? strtoul(arguments[2], NULL, 10) << 20 : 0;
    long children = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    char *command[] = {"true", NULL}, *bad[] = {"true", (char *)8, NULL};
    pid_t child;

    if (bytes && mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
        return 1;
    for (long i = 0; i < children; i++)
        if (clone(leave, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL) < 0 ||
            wait(NULL) < 0)
            return 1;
    if (bytes && (posix_spawnp(&child, "true", NULL, NULL, command, environ) || wait(NULL) < 0))
        return 1;
    execve("/bin/sh", bad, environ);
    return errno != EFAULT;
}
