/* Runs a command, and prints the kernel's figure for the CPU time of all that was waited for. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    struct rusage usage;
    int status;

    if (count < 2)
        return 2;
    if (fork() == 0) {
        execvp(arguments[1], arguments + 1);
        _exit(127);
    }
    if (wait(&status) < 0 || getrusage(RUSAGE_CHILDREN, &usage) != 0)
        return 1;
    printf("cpu_ns %ld\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000 +
                               (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000);
    printf("peak_bytes %ld\n", usage.ru_maxrss * 1024);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
